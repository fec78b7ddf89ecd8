#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "stoker/base/sample.h"
#include "stoker/group/group.h"
#include "stoker/group/sync.h"
#include "stoker/report/layer.h"
#include "stoker/train/outputs.h"
#include "stoker/train/safetensors.h"

namespace stoker {

/// The optimizer's settings by name ("lr"), with one value for each parameter group. Those of
/// several optimizers are named after them: "generator/lr".
using Hyperparameters = std::map<std::string, std::vector<double>>;

/// Values as text, by a subject that can start a sentence: "the p of 'head.dropout'".
using Settings = std::map<std::string, std::string>;

enum class Activity : std::uint8_t { training, evaluation };

struct ParameterInfo {
  /// More than one if it is tied. Elsewhere it goes by the first.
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

/// What a Learner can do beyond training. It derives publicly from those that it needs.
namespace roles {

struct Role {
  virtual ~Role() = default;
};

/// For `Validate` and `evaluate`.
struct Evaluating : Role {
  static constexpr std::string_view role_name = "Evaluating";
  /// Runs the model in evaluation mode. It changes nothing that training depends on.
  virtual StepOutputs evaluate(const Batch& batch) = 0;
};

/// For an exact resume: what it needs besides the weights, hyper-parameters and average.
struct OptimizerState : Role {
  static constexpr std::string_view role_name = "OptimizerState";
  virtual NamedArrays optimizer_state() const = 0;
  /// An empty state starts the optimizer afresh.
  virtual void load_optimizer_state(const NamedArrays& state) = 0;
};

/// For learning rate schedules, and to log and save the hyper-parameters.
struct Tuning : Role {
  static constexpr std::string_view role_name = "Tuning";
  virtual Hyperparameters hyperparameters() const = 0;
  virtual void set_hyperparameter(const std::string& name, const std::vector<double>& values) = 0;
};

/// For gradient accumulation, `scale_gradients`, float16 and all-reduce.
struct GradientScaling : Role {
  static constexpr std::string_view role_name = "GradientScaling";
  /// Without names, all of them.
  virtual void scale_gradients(double factor, const std::vector<std::string>& names) = 0;
};

/// For `clip_norm`, float16 and skipping steps that are not finite.
struct NormClipping : Role {
  static constexpr std::string_view role_name = "NormClipping";
  /// Scales the gradients down to a joint L2 norm of at most `limit`, and returns the norm that
  /// they had. An infinite limit only measures it.
  virtual StepOutput clip_gradient_norm(double limit) = 0;
};

/// For `clip_value`.
struct ValueClipping : Role {
  static constexpr std::string_view role_name = "ValueClipping";
  virtual void clip_gradient_values(double limit) = 0;
};

/// For `freeze`, whose patterns choose among `Inspection::parameters`.
struct Freezing : Role {
  static constexpr std::string_view role_name = "Freezing";
  virtual void set_trainable(const std::vector<std::string>& names, bool trainable) = 0;
};

/// For distributed training by all-reduce. The other ways exchange only weights.
struct Distributed : Role {
  static constexpr std::string_view role_name = "Distributed";
  /// Makes each gradient its sum over the ranks, some of which may have had no backward at all. A
  /// parameter that none has used gets no gradient.
  virtual void reduce_gradients(Group& group) = 0;
  /// Says that the next backward is the step's last, which may therefore begin `reduce_gradients`.
  virtual void expect_reduce(Group& /*group*/) {}
  /// Makes equal on all ranks what their forward passes have changed. For a norm layer's statistics
  /// this rank's count for `share`, and anything else is the root's.
  virtual void share_buffers(Group& /*group*/, double /*share*/, int /*root*/) {}
  /// All ranks call it before a fit's first step. By default it throws UsageError for any
  /// compression.
  virtual void start_reducing(Group& group, Compression compression);
};

/// For a model that is spread over the ranks, or whose layers talk to each other across them.
struct ModelParallel : Role {
  static constexpr std::string_view role_name = "ModelParallel";
  /// Nothing if each rank holds the whole model. Otherwise ranks with the same key get the same
  /// samples and seeds, as those of one tensor-parallel group must, and count as one.
  virtual std::optional<int> slice_key() const = 0;
  /// Whether all ranks must make every pass together. One without samples then calls `stand_in`,
  /// and one whose loss counts for nothing still gets `backward(0)`, which must add no NaN.
  virtual bool passes_jointly(Activity activity) const = 0;
  /// Keeps a copy of a batch that is not empty, until the activity ends.
  virtual void keep_stand_in(const Batch& batch, Activity activity) = 0;
  /// Runs the step on that copy, and leaves no trace. In training, `backward(0)` follows.
  virtual void stand_in(Activity activity) = 0;
};

/// For `Ema`.
struct WeightAveraging : Role {
  static constexpr std::string_view role_name = "WeightAveraging";
  /// Makes the average of the weights `decay` times itself, plus the rest times the weights. The
  /// first call copies them.
  virtual void update_average(double decay) = 0;
  /// Puts the average in the weights' place, or the weights back. Without one it does nothing.
  virtual void use_average(bool used) = 0;
  /// Empty if there is none.
  virtual NamedArrays average() const = 0;
  virtual void load_average(const NamedArrays& average) = 0;
};

/// For a step of the learner's own, such as a GAN's.
struct OwnUpdate : Role {
  static constexpr std::string_view role_name = "OwnUpdate";
  /// If true, a step is one call of `update`, in place of `forward`, `backward` and `apply`.
  virtual bool has_own_update() const = 0;
  virtual StepOutputs update(const Batch& batch) = 0;
  /// For all-reduce: has `action` called at the end of each backward pass, until it is given an
  /// empty one. By default it throws UsageError.
  virtual void after_each_backward(Group& group, std::function<void()> action);
};

/// Lets the Trainer set training and evaluation modes. Without it, `forward` sees to them.
struct ModuleModes : Role {
  static constexpr std::string_view role_name = "ModuleModes";
  /// Parents before their children. Several models have no common parent.
  virtual std::vector<ModuleInfo> modules() const = 0;
  /// Calls that module's own train() or eval().
  virtual void set_mode(const std::string& name, bool training) = 0;
  /// Any text that changes when a module's mode does, or a parameter is frozen, unfrozen or given
  /// to an optimizer. It is asked for at every step.
  virtual std::string switches() const = 0;
};

/// What forward passes change, such as a norm layer's statistics and an RNN's carried state.
struct ForwardState : Role {
  static constexpr std::string_view role_name = "ForwardState";
  /// A pass over the data begins, so state that is carried from batch to batch starts anew.
  /// Training and evaluation each have their own.
  virtual void start_pass(bool /*training*/) {}
  /// Around a step that may be skipped.
  virtual void remember_buffers() {}
  virtual void restore_buffers() {}
};

/// Lets a learner copy the next batch to its GPU during the current step. It is used only if
/// `Inspection::device_memory` says that there is one.
struct Prefetching : Role {
  static constexpr std::string_view role_name = "Prefetching";
  /// One of the next two training passes will probably get a batch with these very arrays, which
  /// may be said twice. Null withdraws all that was said, since their contents may have changed.
  virtual void expect_batch(const Batch* /*batch*/) {}
};

/// For the parameter table, patterns of names and the report.
struct Inspection : Role {
  static constexpr std::string_view role_name = "Inspection";
  virtual std::vector<ParameterInfo> parameters() const { return {}; }
  /// The model's modules with their gradients, and if there is a batch with their outputs for its
  /// first sample. Without any, they are told from the names of the weights.
  virtual std::vector<Layer> layers(const Batch* /*batch*/) { return {}; }
  /// Has the next training pass note the outputs for `layers`, which then need not run the step.
  virtual void note_activations() {}
  /// The most bytes that were in use on the model's GPU, if it is on one.
  virtual std::optional<std::int64_t> device_memory() const { return std::nullopt; }
};

/// For a framework with global generators and settings.
struct ProcessSettings : Role {
  static constexpr std::string_view role_name = "ProcessSettings";
  /// Around a fit, and around an evaluation, which may lie within one. `end` leaves the process's
  /// settings and generators as `begin` found them, and after an evaluation the model too.
  virtual void begin(Activity /*activity*/) {}
  virtual void end(Activity /*activity*/) {}
  /// A number for the user's seed of the framework, or else 0. A new run's steps follow it.
  virtual std::uint64_t user_seed() const { return 0; }
  /// Other ranks are on this machine, so it should compute on at most so many threads.
  virtual void limit_threads(int /*threads*/) {}
};

/// What else steers training, such as a dropout rate or the step's options. A resumed run compares
/// those that both programs have, and sets again those that the run has changed.
struct ModelSettings : Role {
  static constexpr std::string_view role_name = "ModelSettings";
  virtual Settings settings() const { return {}; }
  /// Passes over those that it does not know or cannot set.
  virtual void set_settings(const Settings& /*settings*/) {}
};

}  // namespace roles
}  // namespace stoker
