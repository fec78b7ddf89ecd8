#pragma once

#include <concepts>
#include <functional>
#include <map>
#include <string>
#include <utility>

#include "stoker/torch/tensors.h"
#include "stoker/train/outputs.h"

namespace stoker {

/// One result of a step. A bare tensor is a scalar mean over the batch's samples.
struct Output {
  Output(at::Tensor mean = {}) : value(std::move(mean)) {}  // NOLINT(google-explicit-constructor)

  at::Tensor value;
  Reduction reduction = Reduction::mean;
  at::Tensor weight;
};

/// A scalar mean over `weight` things, such as the tokens that are not padding. Metrics, and the
/// gradients of accumulated batches, are weighted by it.
struct Mean : Output {
  Mean(at::Tensor mean, at::Tensor count);
  Mean(at::Tensor mean, double count);
};

/// A scalar or an array that is added up over the batches. Arrays are used in validation alone.
struct Sum : Output {
  explicit Sum(at::Tensor sum) : Output(std::move(sum)) { reduction = Reduction::sum; }
};

/// Any tensor, which is not logged, for callbacks to look at.
struct Raw : Output {
  explicit Raw(at::Tensor tensor) : Output(std::move(tensor)) { reduction = Reduction::none; }
};

/// What a step returns. Training minimizes "loss".
using Outputs = std::map<std::string, Output>;

/// What a step keeps for the next batch, such as an RNN's hidden state. It is detached after each
/// batch, saved in checkpoints, and empty at the start of each pass over the data.
using Carried = NamedTensors;

/// A function `Outputs(const TensorBatch&)` or `Outputs(const TensorBatch&, Carried&)`.
class StepFunction : public std::function<Outputs(const TensorBatch&, Carried&)> {
 public:
  StepFunction() = default;

  template <std::invocable<const TensorBatch&, Carried&> Function>
  StepFunction(Function step) : function(std::move(step)) {}  // NOLINT(google-explicit-constructor)

  template <std::invocable<const TensorBatch&> Function>
  StepFunction(Function step)  // NOLINT(google-explicit-constructor)
      : function([plain = std::move(step)](const TensorBatch& batch, Carried& /*carried*/) mutable {
          return Outputs(plain(batch));
        }) {}

  /// Its options by name, as text. A resumed run compares them.
  std::map<std::string, std::string> settings;
};

}  // namespace stoker
