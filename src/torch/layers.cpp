// A model's layers, for the network inspector.
#include <ATen/record_function.h>
#include <c10/core/CachingDeviceAllocator.h>
#include <torch/csrc/autograd/graph_task.h>
#include <torch/nn/module.h>

#include <string_view>

#include "stoker/torch/learner.h"

namespace stoker {
namespace {

/// While it lasts, notes the result of each operation on this thread that takes both a layer's own
/// tensors and some other.
class ActivationCapture {
 public:
  using Owners = std::map<const void*, std::string>;

  explicit ActivationCapture(Owners owners) : owners_(std::move(owners)) {
    current() = this;
    handle_ = at::addThreadLocalCallback(
        at::RecordFunctionCallback(before, after).needsInputs(true).needsOutputs(true));
  }
  ActivationCapture(const ActivationCapture&) = delete;
  ActivationCapture& operator=(const ActivationCapture&) = delete;
  ~ActivationCapture() {
    at::removeCallback(handle_);
    current() = nullptr;
  }

  /// Tells a tensor by its memory, so that a transposed weight is still that weight.
  static const void* key_of(const at::Tensor& tensor) {
    return tensor.defined() && tensor.has_storage() ? tensor.storage().data() : nullptr;
  }

  const NamedTensors& results() const { return results_; }

 private:
  struct Call : at::ObserverContext {
    std::string layer;
  };

  static ActivationCapture*& current() {
    thread_local ActivationCapture* capture = nullptr;
    return capture;
  }

  static std::unique_ptr<at::ObserverContext> before(const at::RecordFunction& operation) {
    // A user's update also runs backward passes and its optimizers, which change tensors in place.
    if (torch::autograd::get_current_graph_task_id() >= 0 ||
        std::string_view(operation.name()).ends_with('_')) {
      return nullptr;
    }
    std::unique_ptr<Call> call;
    bool has_other_input = false;
    for (const c10::IValue& input : current() != nullptr ? operation.inputs() : Inputs()) {
      const void* key = input.isTensor() ? key_of(input.toTensor()) : nullptr;
      const auto owner = current()->owners_.find(key);
      if (key != nullptr && owner == current()->owners_.end()) {
        has_other_input = true;
      } else if (key != nullptr && !call) {
        call = std::make_unique<Call>();
        call->layer = owner->second;
      }
    }
    return has_other_input ? std::move(call) : nullptr;
  }

  // An operation ends after those that it is made of, so its result prevails.
  static void after(const at::RecordFunction& operation, at::ObserverContext* context) {
    if (context != nullptr && !operation.outputs().empty() && operation.outputs()[0].isTensor()) {
      const at::Tensor& output = operation.outputs()[0].toTensor();
      const at::DisableRecordFunctionGuard unobserved;
      if (output.defined() && output.dim() > 0 && output.size(0) > 0) {
        current()->results_[static_cast<Call*>(context)->layer] = output.detach()[0].clone();
      }
    }
  }

  using Inputs = c10::ArrayRef<const c10::IValue>;

  Owners owners_;
  NamedTensors results_;
  at::CallbackHandle handle_ = 0;
};

/// A tied weight is copied to the host once, since the report tells it by its memory.
Layer layer_of(const std::string& name, const torch::nn::Module& module,
               std::map<const void*, Array>& copies) {
  std::string type = module.name().substr(module.name().rfind(':') + 1);
  type.resize(type.size() - (type.ends_with("Impl") ? 4 : 0));
  Layer layer{name, type};
  for (const auto& named : module.named_parameters(/*recurse=*/false)) {
    const auto [copy, is_new] = copies.try_emplace(named.value().unsafeGetTensorImpl());
    if (is_new) {
      copy->second = to_array(named.value());
    }
    layer.weights[named.key()] = copy->second;
    if (const at::Tensor& gradient = named.value().grad(); gradient.defined()) {
      layer.gradients[named.key()] = to_array(gradient.to_dense());
    }
  }
  return layer;
}

}  // namespace

NamedTensors TorchLearner::activations_of(const std::function<void()>& pass) const {
  ActivationCapture::Owners owners;
  for (const auto& named : model_->named_modules()) {
    for (const auto& own : {named.value()->parameters(false), named.value()->buffers(false)}) {
      for (const at::Tensor& tensor : own) {
        owners.emplace(ActivationCapture::key_of(tensor), named.key());
      }
    }
  }
  const ActivationCapture capture(std::move(owners));
  pass();
  return capture.results();
}

std::vector<Layer> TorchLearner::layers(const Batch* batch) {
  NamedTensors activations;
  if (batch != nullptr && activations_) {
    activations = std::move(*activations_);
    activations_.reset();
  } else if (batch != nullptr && batch->count() > 0 && step_) {
    Carried fresh;
    activations = activations_of([&] { run_evaluation(*batch, fresh); });
  }
  std::vector<Layer> all;
  std::map<const void*, Array> copies;
  for (const auto& named : model_->named_modules()) {
    Layer& layer = all.emplace_back(layer_of(named.key(), *named.value(), copies));
    if (const auto found = activations.find(layer.name); found != activations.end()) {
      layer.activation = to_array(found->second);
    }
  }
  return all;
}

std::optional<std::int64_t> TorchLearner::device_memory() const {
  const std::vector<at::Tensor> parameters = parameters_named({});
  if (!device_.is_cuda() || parameters.empty()) {
    return std::nullopt;
  }
  const auto stats = c10::getDeviceAllocator(at::kCUDA)->getDeviceStats(parameters[0].get_device());
  return stats.allocated_bytes[0].peak;  // Of all pools together.
}

}  // namespace stoker
