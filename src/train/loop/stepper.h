#pragma once

#include <cstdint>
#include <functional>
#include <optional>

#include "base/memory/heap_anchor.h"
#include "train/distributed/team.h"
#include "train/loop/batch_feed.h"
#include "train/loop/step_policy.h"

namespace stoker {

/// This rank's own part of a step: its batches, through the policy. A parameter server has none.
class Stepper {
 public:
  /// It goes on from the trainer's state, and keeps the position in it up to date.
  Stepper(TrainerState& trainer, const Team& team, Monitor& monitor);

  StepPolicy& policy() { return policy_; }
  const DataFlow& flow() const { return feed_.flow(); }
  const BatchFeed& feed() const { return feed_; }
  const Batch& batch() const { return batch_; }
  /// For a callback, which may write into its arrays.
  const Batch& lend_batch() const {
    is_batch_lent_ = true;
    return batch_;
  }
  const StepOutputs& outputs() const { return outputs_; }

  /// Waits for a moment at most, and returns whether `fetch_batch` would not wait.
  /// It starts nothing that `before_epoch` may still change.
  bool is_ready() {
    return is_idle() || (state_.step_in_epoch == 0 && feed_.may_change()) || feed_.is_ready();
  }

  /// A step is these, in this order; the second only at the start of an epoch.
  void seed();
  void start_epoch();
  void fetch_batch();
  /// Calls `when_known` before the last backward pass, when all that follows here is known.
  void add_batches(const std::function<void()>& when_known = [] {});

  /// Of the step under way, before it is counted.
  std::int64_t samples() const { return samples_; }
  bool has_had_batch() const { return has_had_batch_; }
  bool ends_epoch() const;

 private:
  bool is_idle() const { return team_.serves() || state_.has_ended_pass; }
  void forward();
  void catch_up_on_passes(std::int64_t made);
  /// False if the learner wants none, or it is not ready.
  bool announce_next_batch();
  void withdraw_batches();

  const LearnerRoles& roles_;
  const TrainerOptions& options_;
  LoopState& state_;
  const Team& team_;
  Monitor& monitor_;
  std::uint64_t seed_;
  StepPolicy policy_;
  BatchFeed feed_;
  /// Only if the ranks pass jointly.
  std::optional<StandIn> stand_in_;
  HeapAnchor heap_;
  roles::Prefetching* prefetching_ =
      roles_.inspection.device_memory() ? roles_.learner.as<roles::Prefetching>() : nullptr;

  Batch batch_;
  StepOutputs outputs_;
  std::int64_t samples_ = 0;
  bool has_had_batch_ = false;
  mutable bool is_batch_lent_ = false;
};

[[noreturn]] void throw_no_batch(const DataFlow& flow, std::int64_t epoch);

}  // namespace stoker
