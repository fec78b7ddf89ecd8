#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "stoker/train/trainer.h"
#include "train/run_state.h"

namespace stoker {

inline constexpr const char* gradient_norm_name = "gradient_norm";

[[noreturn]] void throw_not_finite(const std::string& name, std::int64_t step, double value);

/// Throws UsageError for options that are out of range, or that the learner cannot follow.
void check_policy(const Learner& learner, const TrainerOptions& options);

/// The options that change a run's results, as text. Empty for the defaults.
std::string describe_policy(const Learner& learner, const TrainerOptions& options);

/// What makes a step of a Learner's primitives: accumulation, loss scaling, freezing, clipping, and
/// what to do about numbers that are not finite. Parameters are frozen for as long as it lasts.
///
///     for each batch: add;   if (settle()) apply;   take_outputs
class StepPolicy {
 public:
  StepPolicy(Learner& learner, const TrainerOptions& options, LoopState& state);
  StepPolicy(const StepPolicy&) = delete;
  StepPolicy& operator=(const StepPolicy&) = delete;
  ~StepPolicy();

  /// Adds the gradients of a batch that is not empty.
  StepOutputs add(const Batch& batch);
  /// Makes the gradients what the optimizer should see, or drops them and returns false.
  bool settle();
  void apply();
  /// What is to be logged of this step. The next may then begin.
  std::vector<BatchOutputs> take_outputs();

  /// Its own figures: the loss scale, and the steps skipped so far.
  Metrics to_log() const;

 private:
  struct ScaledGroup {
    double factor;
    std::vector<std::string> names;
  };

  void choose_parameters();
  /// Whether each step is looked at before it is applied.
  bool is_checked() const { return scales_loss_ || options_.non_finite == NonFinite::skip; }
  double loss_scale() const { return scales_loss_ ? state_.loss_scale : 1; }
  /// Returns the norm before any clipping, if it was measured.
  std::optional<StepOutput> scale_and_clip();
  double first_bad_loss() const;
  bool accept(double norm);
  void skip(const std::string& name, double value);

  Learner& learner_;
  const TrainerOptions& options_;
  LoopState& state_;
  bool is_own_update_;
  bool scales_loss_;
  std::vector<std::string> frozen_;
  std::vector<ScaledGroup> scaled_;

  // Of the step under way.
  std::vector<BatchOutputs> outputs_;
  double first_count_ = 0;
  double total_count_ = 0;
};

}  // namespace stoker
