#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "stoker/base/sample.h"
#include "stoker/train/safetensors.h"

namespace stoker {

/// A step's named results, each a mean over the batch's samples. A value is fetched only when it
/// is called for, so that a GPU is not made to stop after every step.
using StepOutputs = std::map<std::string, std::function<double()>>;

/// The optimizer's settings by name ("lr"), with one value for each parameter group.
using Hyperparameters = std::map<std::string, std::vector<double>>;

/// A model, its optimizer and its loss, as the Trainer sees them.
class Learner {
 public:
  virtual ~Learner() = default;

  /// Seeds the random numbers of the next step, such as dropout's.
  virtual void seed(std::uint64_t seed) = 0;

  /// Runs the model in training mode, and adds `weight` times the gradient of the output "loss" to
  /// the gradients so far.
  virtual StepOutputs backward(const Batch& batch, double weight) = 0;
  /// Updates the weights from the gradients, and clears those.
  virtual void apply() = 0;
  /// Clears the gradients without using them.
  virtual void discard() = 0;

  /// Runs the model in evaluation mode. It changes no state.
  virtual StepOutputs evaluate(const Batch& batch) = 0;

  /// Parameters and buffers, under PyTorch's names. The arrays may share the model's memory, and
  /// are then good until its next change.
  virtual NamedArrays weights() const = 0;
  virtual void load_weights(const NamedArrays& weights) = 0;

  /// The kind of optimizer, such as "AdamW".
  virtual std::string optimizer_name() const = 0;
  /// Whatever else an exact resume needs, apart from the hyper-parameters.
  virtual NamedArrays optimizer_state() const = 0;
  virtual void load_optimizer_state(const NamedArrays& state) = 0;

  virtual Hyperparameters hyperparameters() const = 0;
  virtual void set_hyperparameter(const std::string& name, const std::vector<double>& values) = 0;
};

}  // namespace stoker
