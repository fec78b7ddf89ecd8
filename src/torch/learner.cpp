// TorchLearner's step and optimizers. Its weights are in weights.cpp, its layers in layers.cpp.
#include "stoker/torch/learner.h"

#include <ATen/Context.h>
#include <ATen/Parallel.h>
#include <c10/core/CachingDeviceAllocator.h>
#include <torch/cuda.h>
#include <torch/nn/module.h>
#include <torch/optim/optimizer.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "autocast.h"
#include "evaluation.h"
#include "optimizer_state.h"
#include "outputs.h"
#include "process.h"
#include "reducer.h"
#include "stoker/base/error.h"

namespace stoker {
namespace {

constexpr std::string_view carried_prefix = "stoker.carried.";

void detach(Carried& carried) {
  std::erase_if(carried, [](const auto& entry) { return !entry.second.defined(); });
  for (auto& [name, tensor] : carried) {
    tensor = tensor.detach();
  }
}

/// As dense tensors, whose change is the gradients'.
std::vector<at::Tensor> gradients_of(const std::vector<at::Tensor>& parameters) {
  std::vector<at::Tensor> gradients;
  for (const at::Tensor& parameter : parameters) {
    at::Tensor& gradient = parameter.mutable_grad();
    if (gradient.defined()) {
      gradient = gradient.is_sparse() ? gradient.coalesce() : gradient;
      gradients.push_back(gradient.is_sparse() ? gradient._values() : gradient);
    }
  }
  return gradients;
}

NamedArrays with_prefix_taken_off(const NamedArrays& arrays, std::string_view prefix) {
  NamedArrays found;
  for (const auto& [name, array] : arrays) {
    if (name.starts_with(prefix)) {
      found[name.substr(prefix.size())] = array;
    }
  }
  return found;
}

}  // namespace

Modules::Modules(std::initializer_list<std::pair<std::string, Modules>> named)
    : root(std::make_shared<torch::nn::Module>("Modules")), is_container(true) {
  for (const auto& [name, module] : named) {
    root->register_module(name, module.root);
  }
}

Optimizers::Optimizers(
    std::initializer_list<std::pair<std::string, torch::optim::Optimizer&>> named) {
  for (const auto& [name, optimizer] : named) {
    if (!by_prefix.emplace(name + "/", &optimizer).second) {
      throw UsageError("TorchLearner: two optimizers are named '", name, "'");
    }
  }
}

TorchLearner::TorchLearner(Modules model, Optimizers optimizers, StepFunction step,
                           const TorchLearnerOptions& options)
    : model_(std::move(model.root)),
      is_container_(model.is_container),
      optimizers_(std::move(optimizers.by_prefix)),
      step_(std::move(step)),
      update_(options.update),
      device_(options.device ? *options.device : default_device()),
      precision_(options.precision),
      deterministic_(options.deterministic) {
  if (device_.is_cuda() && !torch::cuda::is_available()) {
    throw UsageError("TorchLearner: ", device_, " was asked for, but there is no CUDA device");
  }
  if (device_.is_cuda() && !device_.has_index()) {
    device_ = default_device();  // Which chooses this rank's.
  }
  model_->to(device_);
  for (const auto& [prefix, optimizer] : optimizers_) {
    if (!optimizer->state().empty() && optimizers::is_known(*optimizer)) {
      // State made before the move has to follow the parameters.
      optimizers::load_state(*optimizer, *model_, optimizers::state(*optimizer, *model_));
    }
  }
}

void TorchLearner::begin(Activity activity) {
  auto borrowed = std::make_shared<BorrowedProcess>(device_, deterministic_);
  if (activity == Activity::evaluation) {
    evaluation_ = std::make_shared<Evaluation>(*model_);
  }
  borrowings_.push_back(std::move(borrowed));
}

void TorchLearner::end(Activity activity) {
  if (activity == Activity::training) {
    notes_activations_ = false;
    activations_.reset();
  }
  evaluation_.reset();
  borrowings_.pop_back();
}

std::uint64_t TorchLearner::user_seed() const { return manual_seed(); }

void TorchLearner::seed(std::uint64_t seed) {
  for (at::Generator& generator : generators_for(device_)) {
    const std::lock_guard lock(generator.mutex());
    generator.set_current_seed(seed);
  }
}

Outputs TorchLearner::run_training(const StepFunction& function, const Batch& batch) {
  if (!function) {
    throw UsageError("TorchLearner needs a step or an update");
  }
  const at::AutoGradMode recording(true);
  const Autocast autocast(device_.type(), precision_, /*spares_backward=*/has_own_update());
  Outputs outputs;
  const auto run = [&] { outputs = function(TensorBatch(batch, device_), carried_); };
  if (std::exchange(notes_activations_, false)) {
    activations_ = activations_of(run);
  } else {
    run();
  }
  detach(carried_);
  return outputs;
}

Outputs TorchLearner::run_evaluation(const Batch& batch, Carried& carried) {
  if (!step_) {
    throw UsageError("TorchLearner needs a step to evaluate with");
  }
  // Without one, the program itself has called.
  const auto evaluation = evaluation_ ? evaluation_ : std::make_shared<Evaluation>(*model_);
  const at::NoGradGuard no_gradients;
  const Autocast autocast(device_.type(), precision_);
  Outputs outputs = step_(TensorBatch(batch, device_), carried);
  evaluation->after_batch();
  return outputs;
}

StepOutputs TorchLearner::forward(const Batch& batch) {
  const Outputs outputs = run_training(step_, batch);
  StepOutputs results = to_step_outputs(outputs);
  const auto loss = outputs.find("loss");
  if (loss == outputs.end() || !loss->second.value.requires_grad() ||
      loss->second.reduction != Reduction::mean) {
    throw UsageError(
        "the step must return an output 'loss', a mean that depends on the parameters");
  }
  loss_ = loss->second.value;
  return results;
}

void TorchLearner::backward(double weight) {
  const at::AutoGradMode recording(true);
  const at::Tensor loss = std::exchange(loss_, at::Tensor());
  // A loss scale does not fit in 16 bits.
  const at::Tensor wide = loss.element_size() < 4 ? loss.to(at::kFloat) : loss;
  (weight == 1 ? loss : wide * weight).backward();
}

void TorchLearner::apply() {
  for (const auto& [prefix, optimizer] : optimizers_) {
    optimizer->step();
  }
  discard();
}

void TorchLearner::discard() {
  if (reducer_ && reducer_->is_in_step()) {
    reducer_.reset();
  }
  loss_.reset();
  for (const auto& [prefix, optimizer] : optimizers_) {
    optimizer->zero_grad();
  }
}

StepOutputs TorchLearner::update(const Batch& batch) {
  discard();  // Gradients are not saved, so none may reach from one step into the next.
  return to_step_outputs(run_training(update_, batch));
}

StepOutputs TorchLearner::evaluate(const Batch& batch) {
  return to_step_outputs(run_evaluation(batch, evaluation_carried_));
}

std::vector<at::Tensor> TorchLearner::parameters_named(
    const std::vector<std::string>& names) const {
  std::vector<at::Tensor> found;
  if (!names.empty()) {
    const auto named = model_->named_parameters();
    std::ranges::transform(names, std::back_inserter(found),
                           [&](auto& name) { return named[name]; });
    return found;
  }
  std::set<const void*> seen;
  for (const auto& [prefix, optimizer] : optimizers_) {
    for (const torch::optim::OptimizerParamGroup& group : optimizer->param_groups()) {
      std::ranges::copy_if(group.params(), std::back_inserter(found), [&](const at::Tensor& one) {
        return seen.insert(one.unsafeGetTensorImpl()).second;
      });
    }
  }
  return found;
}

void TorchLearner::set_trainable(const std::vector<std::string>& names, bool trainable) {
  for (const at::Tensor& parameter : parameters_named(names)) {
    parameter.set_requires_grad(trainable);
  }
}

void TorchLearner::scale_gradients(double factor, const std::vector<std::string>& names) {
  if (const auto gradients = gradients_of(parameters_named(names)); !gradients.empty()) {
    at::_foreach_mul_(gradients, factor);
  }
}

void TorchLearner::clip_gradient_values(double limit) {
  if (const auto gradients = gradients_of(parameters_named({})); !gradients.empty()) {
    at::_foreach_clamp_min_(gradients, -limit);
    at::_foreach_clamp_max_(gradients, limit);
  }
}

StepOutput TorchLearner::clip_gradient_norm(double limit) {
  const std::vector<at::Tensor> gradients = gradients_of(parameters_named({}));
  if (gradients.empty()) {
    return StepOutput::of(0);
  }
  const at::Tensor norm = at::linalg_vector_norm(at::stack(at::_foreach_norm(gradients)));
  if (std::isfinite(limit)) {
    at::_foreach_mul_(gradients, (limit / (norm + 1e-6)).clamp_max(1));
  }
  return to_step_output("norm", norm);
}

Reducer& TorchLearner::reducer_for(Group& group) {
  if (!reducer_ || &reducer_->group() != &group) {
    reducer_ = std::make_shared<Reducer>(group, device_);
  }
  std::vector<at::Tensor> parameters = parameters_named({});
  // An update may freeze and unfreeze them, which a rank without samples would not see.
  std::erase_if(parameters,
                [&](const at::Tensor& one) { return !update_ && !one.requires_grad(); });
  reducer_->follow(std::move(parameters));
  return *reducer_;
}

void TorchLearner::after_each_backward(Group& group, std::function<void()> action) {
  reducer_for(group).after_each_backward(std::move(action));
}

void TorchLearner::expect_reduce(Group& group) { reducer_for(group).expect_reduce(); }

void TorchLearner::reduce_gradients(Group& group) { reducer_for(group).reduce_gradients(); }

void TorchLearner::share_buffers(Group& group, double share, int root) {
  NamedTensors buffers;
  for (const auto& buffer : model_->named_buffers()) {
    if (buffer.value().defined()) {
      buffers[buffer.key()] = buffer.value();
    }
  }
  reducer_for(group).share_buffers(buffers, share, root);
}

void TorchLearner::limit_threads(int threads) {
  at::set_num_threads(std::min(at::get_num_threads(), threads));
}

std::string TorchLearner::optimizer_name() const {
  std::string text;
  for (const auto& [prefix, optimizer] : optimizers_) {
    text += concat(text.empty() ? "" : ", ", prefix, optimizers::describe(*optimizer));
  }
  return text;
}

NamedArrays TorchLearner::optimizer_state() const {
  NamedArrays arrays;
  for (const auto& [prefix, optimizer] : optimizers_) {
    for (const auto& [name, array] : optimizers::state(*optimizer, *model_)) {
      arrays[prefix + name] = array;
    }
  }
  for (const auto& [name, tensor] : carried_) {
    arrays[concat(carried_prefix, name)] = to_array(tensor);
  }
  return arrays;
}

void TorchLearner::load_optimizer_state(const NamedArrays& state) {
  for (const auto& [prefix, optimizer] : optimizers_) {
    optimizers::load_state(*optimizer, *model_, with_prefix_taken_off(state, prefix));
  }
  carried_.clear();
  for (const auto& [name, array] : with_prefix_taken_off(state, carried_prefix)) {
    carried_[name] = to_tensor(array).to(device_).clone();
  }
}

Hyperparameters TorchLearner::hyperparameters() const {
  Hyperparameters all;
  for (const auto& [prefix, optimizer] : optimizers_) {
    for (auto& [name, values] : optimizers::hyperparameters(*optimizer)) {
      all[prefix + name] = std::move(values);
    }
  }
  return all;
}

void TorchLearner::set_hyperparameter(const std::string& name, const std::vector<double>& values) {
  const std::string prefix = name.substr(0, name.rfind('/') + 1);
  if (!optimizers_.contains(prefix)) {
    throw UsageError("no optimizer has the hyper-parameter '", name, "'");
  }
  optimizers::set_hyperparameter(*optimizers_.at(prefix), name.substr(prefix.size()), values);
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
