#include "copying_ahead.h"

#include <c10/core/StreamGuard.h>
#include <c10/core/impl/VirtualGuardImpl.h>

#include <algorithm>
#include <utility>

namespace stoker {
namespace {

/// A smaller batch is copied in less time than it takes to hand it to a thread.
constexpr std::size_t least_bytes_ahead = std::size_t{1} << 20;
/// The next is announced before this one is taken.
constexpr std::size_t most_expected = 2;

/// Those of ragged fields too.
template <typename Visit>
void each_array_of(const Batch& batch, const Visit& visit) {
  for (const Field& field : batch.fields()) {
    if (const auto* array = std::get_if<Array>(&field.value)) {
      visit(*array);
    } else if (const auto* arrays = std::get_if<std::vector<Array>>(&field.value)) {
      std::ranges::for_each(*arrays, visit);
    }
  }
}

std::vector<const void*> addresses_in(const Batch& batch) {
  std::vector<const void*> addresses;
  each_array_of(batch, [&](const Array& array) { addresses.push_back(array.data()); });
  return addresses;
}

/// Or their memory could serve the next copy while the model still reads it.
void hand_over(const Batch& batch, const TensorBatch& tensors, c10::Stream stream) {
  const c10::impl::VirtualGuardImpl cuda(at::kCUDA);
  const auto record = [&](const at::Tensor& tensor) {
    cuda.recordDataPtrOnStream(tensor.storage().data_ptr(), stream);
  };
  for (const Field& field : batch.fields()) {
    if (std::holds_alternative<Array>(field.value)) {
      record(tensors[field.name]);
    } else if (std::holds_alternative<std::vector<Array>>(field.value)) {
      std::ranges::for_each(tensors.tensors(field.name), record);
    }
  }
}

}  // namespace

void CopyingAhead::expect(const Batch* batch) {
  if (batch == nullptr) {
    expected_.clear();
    return;
  }
  std::size_t bytes = 0;
  each_array_of(*batch, [&](const Array& array) { bytes += array.bytes().size(); });
  if (!device_.is_cuda() || bytes < least_bytes_ahead || find(*batch) != expected_.end()) {
    return;
  }
  if (!stream_) {
    stream_ = c10::impl::VirtualGuardImpl(at::kCUDA).getStreamFromGlobalPool(device_);
  }
  if (expected_.size() == most_expected) {
    expected_.pop_front();
  }
  const auto make_copy = [next = *batch, stream = *stream_] {
    const c10::StreamGuard guard(stream);
    Copy copy{TensorBatch(next, stream.device()), c10::Event(at::kCUDA)};
    copy.arrival.record(stream);
    return copy;
  };
  expected_.push_back({*batch, std::async(std::launch::async, make_copy)});
}

std::list<CopyingAhead::Expected>::iterator CopyingAhead::find(const Batch& batch) {
  return std::ranges::find_if(expected_, [&](const Expected& one) {
    return addresses_in(one.batch) == addresses_in(batch);
  });
}

TensorBatch CopyingAhead::take(const Batch& batch) {
  const auto found = find(batch);
  if (found == expected_.end()) {
    return TensorBatch(batch, device_);
  }
  std::future<Copy> coming = std::move(found->copy);
  expected_.erase(found);
  Copy copy = coming.get();
  const c10::Stream current = c10::impl::VirtualGuardImpl(at::kCUDA).getStream(device_);
  copy.arrival.block(current);
  hand_over(batch, copy.tensors, current);
  return std::move(copy.tensors);
}

}  // namespace stoker
