#pragma once

#include <cstdint>
#include <functional>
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
  /// Whether it takes gradients, and is an optimizer's.
  bool trainable = true;
  /// The first of the two alone. By default as `trainable`.
  std::optional<bool> requires_gradient = {};
};

struct ModuleInfo {
  /// Its dotted path, which for the root is empty.
  std::string name;
  bool training = true;
  /// Whether users think of it as one layer, and not as a part that is made of layers.
  bool is_layer = true;
  /// Of its own, such as a norm layer's statistics.
  bool has_buffers = false;
};

/// Values as text, by a subject that can start a sentence: "the p of 'head.dropout'".
using Settings = std::map<std::string, std::string>;

enum class Activity : std::uint8_t { training, evaluation };

/// A model, its optimizer and its loss, as the Trainer sees them: primitives without a policy.
/// Those that have a default are needed only by one option or callback, and unless their comment
/// says otherwise throw UsageError.
class Learner {
 public:
  virtual ~Learner() = default;

  /// Seeds the random numbers of the next step, such as dropout's.
  virtual void seed(std::uint64_t seed) = 0;

  /// Runs the model, in the modes that the Trainer has set.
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
  /// Has the next training pass note the outputs for `layers`, which then need not run the step.
  virtual void note_activations() {}

  /// Around a fit, and around an evaluation, which may lie within one. `end` leaves the process's
  /// settings and generators as `begin` found them, and after an evaluation the model too.
  virtual void begin(Activity /*activity*/) {}
  virtual void end(Activity /*activity*/) {}
  /// A number for the user's seed of the framework, or else 0. A new run's steps follow it.
  virtual std::uint64_t user_seed() const { return 0; }

  /// Parents before their children. Several models have no common parent. By default there are
  /// none, and `forward` sees to the mode.
  virtual std::vector<ModuleInfo> modules() const { return {}; }
  /// Calls that module's own train() or eval().
  virtual void set_mode(const std::string& name, bool training);
  /// Any text that changes when a module's mode does, or a parameter is frozen, unfrozen or given
  /// to an optimizer. It is asked for at every step.
  virtual std::string switches() const { return {}; }

  /// What else steers training, such as a dropout rate or the step's options. A resumed run
  /// compares those that both programs have, and sets again those that the run has changed.
  virtual Settings settings() const { return {}; }
  /// Passes over those that it does not know or cannot set.
  virtual void set_settings(const Settings& /*settings*/) {}
  /// What a file of weights gets, and `load_weights` takes. They differ from `weights` if the
  /// optimizer trains at another point than it evaluates; its state must then hold the former.
  virtual NamedArrays saved_weights() { return weights(); }

  /// For its own update on several ranks: has `action` called at the end of each backward pass,
  /// until it is given an empty one.
  virtual void after_each_backward(Group& group, std::function<void()> action);
};

/// One line for each parameter, with its shape and size, and one for the totals.
std::string parameter_table(const Learner& learner);

}  // namespace stoker
