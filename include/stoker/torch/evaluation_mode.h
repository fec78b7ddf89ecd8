#pragma once

#include <torch/nn/module.h>

#include <utility>
#include <vector>

namespace stoker {

/// Puts a model in evaluation mode, and afterwards gives each module the mode it had. A layer that
/// the user froze with eval() thus stays frozen.
class EvaluationMode {
 public:
  explicit EvaluationMode(torch::nn::Module& model) : modes_{{&model, model.is_training()}} {
    for (const auto& module : model.modules(/*include_self=*/false)) {
      modes_.emplace_back(module.get(), module->is_training());
    }
    model.eval();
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
  std::vector<std::pair<torch::nn::Module*, bool>> modes_;
};

}  // namespace stoker
