#pragma once

#include <torch/nn/module.h>

#include <memory>
#include <utility>
#include <vector>

namespace stoker {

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

}  // namespace stoker
