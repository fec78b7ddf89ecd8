#include "stoker/torch/learner.h"

#include <ATen/Context.h>
#include <torch/nn/module.h>
#include <torch/optim/optimizer.h>

#include "optimizer_state.h"
#include "stoker/base/error.h"

namespace stoker {
namespace {

std::map<std::string, at::Tensor> named_tensors(const torch::nn::Module& model) {
  std::map<std::string, at::Tensor> tensors;
  for (const auto& group : {model.named_parameters(), model.named_buffers()}) {
    for (const auto& named : group) {
      if (named.value().defined()) {
        tensors[named.key()] = named.value();
      }
    }
  }
  return tensors;
}

StepOutputs to_step_outputs(const Outputs& outputs) {
  StepOutputs readers;
  for (const auto& [name, tensor] : outputs) {
    if (!tensor.defined() || tensor.numel() != 1) {
      throw UsageError("the step's output '", name, "' must be a scalar, a mean over the batch",
                       tensor.defined() ? concat(", but has the shape ", tensor.sizes()) : "");
    }
    // Cloned, because it may be a view of a weight that is about to change, or of a large tensor.
    readers[name] = [value = tensor.detach().clone()] { return value.item<double>(); };
  }
  return readers;
}

/// Puts a model in evaluation mode, and afterwards gives each module the mode it had. A layer that
/// the user froze with eval() thus stays frozen.
class EvaluationMode {
 public:
  explicit EvaluationMode(const std::shared_ptr<torch::nn::Module>& model) {
    for (const std::shared_ptr<torch::nn::Module>& module : model->modules()) {
      modes_.emplace_back(module, module->is_training());
    }
    model->eval();
  }
  EvaluationMode(const EvaluationMode&) = delete;
  EvaluationMode& operator=(const EvaluationMode&) = delete;
  ~EvaluationMode() {
    // Parents come before their children, whose own modes therefore prevail.
    for (const auto& [module, training] : modes_) {
      if (module->is_training() != training) {
        module->train(training);
      }
    }
  }

 private:
  std::vector<std::pair<std::shared_ptr<torch::nn::Module>, bool>> modes_;
};

}  // namespace

TorchLearner::TorchLearner(std::shared_ptr<torch::nn::Module> model,
                           torch::optim::Optimizer& optimizer, StepFunction step,
                           const TorchLearnerOptions& options)
    : model_(std::move(model)),
      optimizer_(optimizer),
      step_(std::move(step)),
      device_(options.device ? *options.device : default_device()) {
  if (device_.is_cuda() && !default_device().is_cuda()) {
    throw UsageError("TorchLearner: ", device_, " was asked for, but there is no CUDA device");
  }
  model_->to(device_);
  if (!optimizer_.state().empty() && optimizers::is_known(optimizer_)) {
    // State made before the move has to follow the parameters.
    optimizers::load_state(optimizer_, *model_, optimizers::state(optimizer_, *model_));
  }
  if (options.deterministic && device_.is_cpu()) {
    at::globalContext().setDeterministicAlgorithms(true, /*warn_only=*/false);
    // That switch would also have every new tensor filled, which only costs time.
    at::globalContext().setDeterministicFillUninitializedMemory(false);
  }
}

void TorchLearner::seed(std::uint64_t seed) {
  for (const at::Device device : {at::Device(at::kCPU), device_}) {
    at::Generator generator = at::globalContext().defaultGenerator(device);
    const std::lock_guard lock(generator.mutex());
    generator.set_current_seed(seed);
    if (device_.is_cpu()) {
      break;
    }
  }
}

StepOutputs TorchLearner::backward(const Batch& batch, double weight) {
  if (!model_->is_training()) {
    model_->train();
  }
  const at::AutoGradMode recording(true);
  const Outputs outputs = step_(TensorBatch(batch, device_));
  StepOutputs readers = to_step_outputs(outputs);
  const auto loss = outputs.find("loss");
  if (loss == outputs.end() || !loss->second.requires_grad()) {
    throw UsageError("the step must return an output 'loss' that depends on the parameters");
  }
  (weight == 1 ? loss->second : loss->second * weight).backward();
  return readers;
}

void TorchLearner::apply() {
  optimizer_.step();
  discard();
}

void TorchLearner::discard() { optimizer_.zero_grad(); }

StepOutputs TorchLearner::evaluate(const Batch& batch) {
  const EvaluationMode mode(model_);
  const at::NoGradGuard no_gradients;
  return to_step_outputs(step_(TensorBatch(batch, device_)));
}

NamedArrays TorchLearner::weights() const {
  NamedArrays arrays;
  for (const auto& [name, tensor] : named_tensors(*model_)) {
    arrays[name] = to_array(tensor);
  }
  return arrays;
}

void TorchLearner::load_weights(const NamedArrays& weights) {
  stoker::load_weights(*model_, weights);
}

std::string TorchLearner::optimizer_name() const { return optimizers::describe(optimizer_); }

NamedArrays TorchLearner::optimizer_state() const { return optimizers::state(optimizer_, *model_); }

void TorchLearner::load_optimizer_state(const NamedArrays& state) {
  optimizers::load_state(optimizer_, *model_, state);
}

Hyperparameters TorchLearner::hyperparameters() const {
  return optimizers::hyperparameters(optimizer_);
}

void TorchLearner::set_hyperparameter(const std::string& name, const std::vector<double>& values) {
  optimizers::set_hyperparameter(optimizer_, name, values);
}

void load_weights(torch::nn::Module& model, const NamedArrays& weights) {
  const std::map<std::string, at::Tensor> tensors = named_tensors(model);
  for (const auto& [name, array] : weights) {
    if (!tensors.contains(name)) {
      throw DataError("the model has no weight '", name, "'");
    }
    if (to_tensor(array).sizes() != tensors.at(name).sizes()) {
      throw DataError("the weight '", name, "' is ", array.shape(), ", but the model's is ",
                      tensors.at(name).sizes());
    }
  }
  for (const auto& [name, tensor] : tensors) {
    if (!weights.contains(name)) {
      throw DataError("the model's weight '", name, "' is missing");
    }
  }
  const at::NoGradGuard no_gradients;
  for (const auto& [name, tensor] : tensors) {
    tensor.copy_(to_tensor(weights.at(name)));
  }
}

void load_weights(torch::nn::Module& model, const std::filesystem::path& safetensors) {
  with_place(safetensors.string(),
             [&] { load_weights(model, load_safetensors(safetensors).arrays); });
}

}  // namespace stoker
