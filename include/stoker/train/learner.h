#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "stoker/base/sample.h"
#include "stoker/group/group.h"
#include "stoker/report/layer.h"
#include "stoker/train/outputs.h"
#include "stoker/train/safetensors.h"

namespace stoker {

/// The optimizer's settings by name ("lr"), with one value for each parameter group. Those of
/// several optimizers are named after them: "generator/lr".
using Hyperparameters = std::map<std::string, std::vector<double>>;

/// The type that a forward pass computes in where it can. Weights keep their own.
enum class Precision : std::uint8_t { full, bfloat16, float16 };

struct ParameterInfo {
  /// More than one if it is tied.
  std::vector<std::string> names;
  Shape shape = {};
  bool trainable = true;
};

/// A model, its optimizer and its loss, as the Trainer sees them: primitives without a policy.
/// Those that have a default are needed only by one option or callback, and unless their comment
/// says otherwise throw UsageError.
class Learner {
 public:
  virtual ~Learner() = default;

  /// Seeds the random numbers of the next step, such as dropout's.
  virtual void seed(std::uint64_t seed) = 0;

  /// Runs the model in training mode.
  virtual StepOutputs forward(const Batch& batch) = 0;
  /// Adds `weight` times the gradient of the last forward's "loss" to the gradients so far.
  virtual void backward(double weight) = 0;
  /// Updates the weights from the gradients, and clears those.
  virtual void apply() = 0;
  /// Clears the gradients without using them.
  virtual void discard() = 0;

  /// If true, a step is one call of `update`, in place of the four above.
  virtual bool has_own_update() const { return false; }
  virtual StepOutputs update(const Batch& batch);

  /// Runs the model in evaluation mode. It changes nothing that training depends on.
  virtual StepOutputs evaluate(const Batch& batch) = 0;
  /// A pass over the data begins, so state that is carried from batch to batch starts anew.
  /// Training and evaluation each have their own.
  virtual void start_pass(bool /*training*/) {}

  /// Parameters and buffers, under PyTorch's names. The arrays may share the model's memory, and
  /// are then good until its next change.
  virtual NamedArrays weights() const = 0;
  virtual void load_weights(const NamedArrays& weights) = 0;

  /// The kind of optimizer, such as "AdamW".
  virtual std::string optimizer_name() const = 0;
  /// Whatever else an exact resume needs, apart from the hyper-parameters and the average.
  virtual NamedArrays optimizer_state() const = 0;
  virtual void load_optimizer_state(const NamedArrays& state) = 0;

  virtual Hyperparameters hyperparameters() const = 0;
  virtual void set_hyperparameter(const std::string& name, const std::vector<double>& values) = 0;

  /// With float16, the Trainer scales the loss.
  virtual Precision precision() const { return Precision::full; }

  /// By default there are none to choose among.
  virtual std::vector<ParameterInfo> parameters() const { return {}; }
  /// Here and below, a parameter goes by the first of its names.
  virtual void set_trainable(const std::vector<std::string>& names, bool trainable);
  /// Without names, all of them.
  virtual void scale_gradients(double factor, const std::vector<std::string>& names);
  virtual void clip_gradient_values(double limit);
  /// Scales the gradients down to a joint L2 norm of at most `limit`, and returns the norm that
  /// they had. An infinite limit only measures it.
  virtual StepOutput clip_gradient_norm(double limit);

  /// Around a step that may be skipped: what forward passes change, such as a norm layer's
  /// statistics and carried state. By default there is nothing.
  virtual void remember_buffers() {}
  virtual void restore_buffers() {}

  /// Says that the next backward is the step's last, which may therefore begin `reduce_gradients`.
  virtual void expect_reduce(Group& /*group*/) {}
  /// Makes each gradient its sum over the ranks, some of which may have had no backward at all. A
  /// parameter that none has used gets no gradient.
  virtual void reduce_gradients(Group& group);
  /// Makes equal on all ranks what their forward passes have changed. For a norm layer's statistics
  /// this rank's count for `share`, and anything else is the root's. By default there is nothing.
  virtual void share_buffers(Group& /*group*/, double /*share*/, int /*root*/) {}
  /// Other ranks are on this machine, so it should compute on at most so many threads.
  virtual void limit_threads(int /*threads*/) {}

  /// Makes the average of the weights `decay` times itself, plus the rest times the weights. The
  /// first call copies them.
  virtual void update_average(double decay);
  /// Puts the average in the weights' place, or the weights back. Without one it does nothing.
  virtual void use_average(bool /*used*/) {}
  /// Empty if there is none.
  virtual NamedArrays average() const { return {}; }
  virtual void load_average(const NamedArrays& /*average*/) {}

  /// The model's modules with their gradients, and if there is a batch with their outputs for its
  /// first sample. By default they are told from the names of the weights.
  virtual std::vector<Layer> layers(const Batch* batch);
  /// The most bytes that were in use on the model's GPU, if it is on one.
  virtual std::optional<std::int64_t> device_memory() const { return std::nullopt; }
};

/// One line for each parameter, with its shape and size, and one for the totals.
std::string parameter_table(const Learner& learner);

}  // namespace stoker
