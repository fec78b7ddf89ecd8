#pragma once

#include <utility>
#include <vector>

#include "stoker/torch/evaluation_mode.h"

namespace stoker {

/// Puts a model in evaluation mode, and afterwards its modes and buffers back as they were.
class Evaluation {
 public:
  explicit Evaluation(torch::nn::Module& model);
  Evaluation(const Evaluation&) = delete;
  Evaluation& operator=(const Evaluation&) = delete;
  ~Evaluation() { restore_buffers(); }

  /// If the step has gone into training mode, as it must for some models' losses, this undoes it,
  /// so that no batch's result depends on another.
  void after_batch();

 private:
  void restore_buffers();

  torch::nn::Module& model_;
  std::vector<std::pair<at::Tensor, at::Tensor>> buffers_;
  EvaluationMode mode_{model_};
};

}  // namespace stoker
