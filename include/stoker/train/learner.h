#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "stoker/train/roles.h"

namespace stoker {

/// The type that a forward pass computes in where it can. Weights keep their own.
enum class Precision : std::uint8_t { full, bfloat16, float16 };

/// A model, its optimizer and its loss, as the Trainer sees them: primitives without a policy.
///
/// Six methods are enough to train, save and resume. For more, also derive from the classes in
/// `roles`. An option whose role is missing throws UsageError before the first step.
class Learner {
 public:
  virtual ~Learner() = default;

  /// Runs the model, in the modes that the Trainer has set.
  virtual StepOutputs forward(const Batch& batch) = 0;
  /// Adds `weight` times the gradient of the last forward's "loss" to the gradients so far.
  virtual void backward(double weight) = 0;
  /// Updates the weights from the gradients, and clears those.
  virtual void apply() = 0;
  /// Clears the gradients without using them.
  virtual void discard() = 0;

  /// Parameters and buffers, under PyTorch's names. The arrays may share the model's memory, and
  /// are then good until its next change.
  virtual NamedArrays weights() const = 0;
  virtual void load_weights(const NamedArrays& weights) = 0;

  /// Seeds the random numbers of the next step, such as dropout's.
  virtual void seed(std::uint64_t /*seed*/) {}
  /// For mixed precision. With float16, the Trainer scales the loss.
  virtual Precision precision() const { return Precision::full; }
  /// The kind of optimizer, such as "AdamW". A resumed run compares it.
  virtual std::string optimizer_name() const { return {}; }
  /// What a file of weights gets, and `load_weights` takes. They differ from `weights` if the
  /// optimizer trains at another point than it evaluates; its state must then hold the former.
  virtual NamedArrays saved_weights() { return weights(); }

  /// The learner in that role, or null: `run.learner().as<roles::Tuning>()`.
  template <typename Role>
  Role* as() {
    return declines(Role::role_name) ? nullptr : dynamic_cast<Role*>(this);
  }
  template <typename Role>
  const Role* as() const {
    return declines(Role::role_name) ? nullptr : dynamic_cast<const Role*>(this);
  }

 private:
  /// For a wrapper that derives from every role, to give up those that the wrapped one lacks.
  virtual bool declines(std::string_view /*role_name*/) const { return false; }
};

/// One line for each parameter, with its shape and size, and one for the totals.
std::string parameter_table(const Learner& learner);

}  // namespace stoker
