#include "stoker/torch/tensors.h"

#include <ATen/ops/empty_like.h>
#include <ATen/ops/from_blob.h>
#include <c10/core/impl/VirtualGuardImpl.h>
#include <torch/cuda.h>

#include <algorithm>
#include <array>
#include <utility>

#include "stoker/base/error.h"
#include "stoker/base/large_copy.h"
#include "stoker/group/launch.h"

namespace stoker {
namespace {

/// In the order of DType's numbers.
constexpr std::array<at::ScalarType, 13> scalar_types = {
    at::kBool,   at::kByte, at::kChar, at::kUInt16,   at::kShort, at::kUInt32, at::kInt,
    at::kUInt64, at::kLong, at::kHalf, at::kBFloat16, at::kFloat, at::kDouble};

DType dtype_of(at::ScalarType type) {
  const auto* found = std::ranges::find(scalar_types, type);
  if (found == scalar_types.end()) {
    throw UsageError("tensors of ", type, " are not supported");
  }
  return static_cast<DType>(found - scalar_types.begin() + 1);
}

/// An array is dense, and so the copy has its strides.
at::Tensor pinned_copy_of(const Array& array) {
  const at::Tensor like = to_tensor(array);
  at::Tensor pinned = at::empty_like(like, like.options().pinned_memory(true));
  internal::copy_over_cores(array.bytes(),
                            {static_cast<std::uint8_t*>(pinned.data_ptr()), pinned.nbytes()});
  return pinned;
}

}  // namespace

at::Tensor to_tensor(const Array& array) {
  const std::span<const std::int64_t> extents = array.shape().extents();
  return at::from_blob(
      array.data(), at::IntArrayRef(extents.data(), extents.size()), array.strides(),
      [owner = array](void* /*data*/) {},
      at::TensorOptions(scalar_types.at(static_cast<std::size_t>(array.dtype()) - 1)));
}

Array to_array(const at::Tensor& tensor) {
  const auto owner = std::make_shared<at::Tensor>(tensor.detach().cpu().contiguous());
  const at::IntArrayRef extents = owner->sizes();
  return {{dtype_of(owner->scalar_type()), Shape(std::span(extents.data(), extents.size()))},
          std::shared_ptr<void>(owner, owner->data_ptr())};
}

at::Device default_device() {
  if (!torch::cuda::is_available()) {
    return at::kCPU;
  }
  const c10::impl::VirtualGuardImpl cuda(at::kCUDA);
  if (const int index = launched_local_rank().value_or(0) % cuda.deviceCount();
      index > 0 && cuda.getDevice().index() == 0) {
    // As the current one too, or tensors made on plain kCUDA would all land on the first GPU.
    cuda.setDevice({at::kCUDA, static_cast<at::DeviceIndex>(index)});
  }
  return cuda.getDevice();  // With its number, because each thread has its own current device.
}

TensorBatch::TensorBatch(Batch batch, at::Device device) : batch_(std::move(batch)) {
  const auto on_device = [&](const Array& array) {
    if (device.is_cpu()) {
      return to_tensor(array);
    }
    // From pinned memory the copy is queued, and the CPU goes on to queue the step behind it.
    return device.is_cuda() ? pinned_copy_of(array).to(device, /*non_blocking=*/true)
                            : to_tensor(array).to(device);
  };
  for (const Field& field : batch_.fields()) {
    if (const auto* array = std::get_if<Array>(&field.value)) {
      tensors_[field.name] = on_device(*array);
    } else if (const auto* arrays = std::get_if<std::vector<Array>>(&field.value)) {
      std::ranges::transform(*arrays, std::back_inserter(lists_[field.name]), on_device);
    }
  }
}

const std::vector<at::Tensor>& TensorBatch::tensors(const std::string& name) const {
  static_cast<void>(batch_.arrays(name));  // For its error message.
  return lists_.at(name);
}

const at::Tensor& TensorBatch::operator[](const std::string& name) const {
  static_cast<void>(batch_[name]);  // For its error message.
  return tensors_.at(name);
}

}  // namespace stoker
