#include "outputs.h"

#include <ATen/ops/scalar_tensor.h>
#include <c10/core/Event.h>
#include <c10/core/impl/VirtualGuardImpl.h>

#include <memory>

#include "stoker/base/error.h"

namespace stoker {
namespace {

/// A copy, because the tensor may be a view of a weight that is about to change.
at::Tensor start_copy(const at::Tensor& tensor) {
  const bool is_narrow = tensor.scalar_type() == at::kHalf || tensor.scalar_type() == at::kBFloat16;
  return tensor.detach().to(at::kCPU, is_narrow ? at::kFloat : tensor.scalar_type(),
                            /*non_blocking=*/tensor.is_cuda(), /*copy=*/true);
}

/// Marks the end of the copies that were started so far, or is null if there can be none.
std::shared_ptr<c10::Event> arrival_of(const Output& output) {
  const at::Tensor& source =
      output.weight.defined() && output.weight.is_cuda() ? output.weight : output.value;
  if (!source.is_cuda()) {
    return nullptr;
  }
  auto event = std::make_shared<c10::Event>(at::kCUDA);
  event->record(c10::impl::VirtualGuardImpl(at::kCUDA).getStream(source.device()));
  return event;
}

void check(const std::string& name, const Output& output) {
  const at::Tensor& value = output.value;
  if (!value.defined() || (output.reduction == Reduction::mean && value.numel() != 1)) {
    throw UsageError("the step's output '", name, "' must be a scalar, a mean over the batch",
                     value.defined() ? concat(", but has the shape ", value.sizes()) : "",
                     "; Sum and Raw take arrays");
  }
  if (output.weight.defined() && output.weight.numel() != 1) {
    throw UsageError("the weight of the step's output '", name,
                     "' must be a scalar, but has the shape ", output.weight.sizes());
  }
}

}  // namespace

Mean::Mean(at::Tensor mean, at::Tensor count) : Output(std::move(mean)) {
  weight = std::move(count);
}

Mean::Mean(at::Tensor mean, double count)
    : Mean(std::move(mean), at::scalar_tensor(count, at::kDouble)) {}

StepOutput to_step_output(const std::string& name, const Output& output) {
  check(name, output);
  if (output.reduction == Reduction::mean && output.value.is_cpu() && !output.weight.defined()) {
    return StepOutput::of(output.value.item<double>());  // There is no device to wait for.
  }
  StepOutput result{.reduction = output.reduction};
  if (output.reduction != Reduction::mean) {
    result.shape = Shape(std::span(output.value.sizes().data(), output.value.dim()));
  }
  if (output.reduction == Reduction::none) {
    result.fetch = [value = output.value.detach()] { return to_array(value); };
    return result;
  }
  const at::Tensor value = start_copy(output.value);
  const at::Tensor weight = output.weight.defined() ? start_copy(output.weight) : at::Tensor();
  const std::shared_ptr<c10::Event> arrival = arrival_of(output);
  const auto wait = [arrival] {
    if (arrival) {
      arrival->synchronize();
    }
  };
  result.fetch = [=, is_scalar = result.shape.rank() == 0] {
    wait();
    return is_scalar ? Array::scalar(value.item<double>()) : to_array(value);
  };
  if (weight.defined()) {
    result.weight = [=] {
      wait();
      return weight.item<double>();
    };
  }
  if (arrival) {
    result.is_ready = [arrival] { return arrival->query(); };
  }
  return result;
}

StepOutputs to_step_outputs(const Outputs& outputs) {
  StepOutputs results;
  for (const auto& [name, output] : outputs) {
    results.emplace(name, to_step_output(name, output));
  }
  return results;
}

}  // namespace stoker
