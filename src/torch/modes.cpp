// A model's modules: their modes, and the settings that a resumed run compares.
#include <torch/nn/module.h>
#include <torch/optim/optimizer.h>

#include <sstream>

#include "stoker/torch/learner.h"

namespace stoker {

std::vector<ModuleInfo> TorchLearner::modules() const {
  watched_modules_ = model_->modules();
  watched_parameters_ = model_->parameters();
  std::vector<ModuleInfo> all;
  for (const auto& named : model_->named_modules("", /*include_self=*/!is_container_)) {
    const torch::nn::Module& module = *named.value();
    const auto buffers = module.named_buffers(/*recurse=*/false);
    const bool has_buffers = std::ranges::any_of(buffers.values(), &at::Tensor::defined);
    all.push_back({named.key(), module.is_training(),
                   module.children().empty() || buffers.contains("running_mean"), has_buffers});
  }
  return all;
}

void TorchLearner::set_mode(const std::string& name, bool training) {
  model_->named_modules()[name]->train(training);
}

std::string TorchLearner::switches() const {
  std::string text;
  for (const std::shared_ptr<torch::nn::Module>& module : watched_modules_) {
    text += module->is_training() ? 't' : 'e';
  }
  for (const at::Tensor& parameter : watched_parameters_) {
    text += parameter.requires_grad() ? 'g' : 'f';
  }
  for (const auto& [prefix, optimizer] : optimizers_) {
    text += std::to_string(optimizer->param_groups().size());
  }
  return text;
}

Settings TorchLearner::settings() const {
  Settings all;
  for (const auto& [name, value] : step_.settings) {
    all["the step's " + name] = value;
  }
  for (const auto& named : model_->named_modules()) {
    std::ostringstream text;
    named.value()->pretty_print(text);
    for (const std::string& child : named.value()->named_children().keys()) {
      text << ' ' << child;
    }
    all[named.key().empty() ? "the model" : "the module '" + named.key() + "'"] = text.str();
  }
  return all;
}

void TorchLearner::set_trainable(const std::vector<std::string>& names, bool trainable) {
  for (const at::Tensor& parameter : parameters_named(names)) {
    parameter.set_requires_grad(trainable);
  }
}

}  // namespace stoker
