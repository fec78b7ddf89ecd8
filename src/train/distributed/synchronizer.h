#pragma once

#include <cstdint>
#include <memory>

#include "train/loop/stepper.h"

namespace stoker {

/// Makes one step of the run out of what the ranks do.
class Synchronizer {
 public:
  virtual ~Synchronizer() = default;

  /// Does all that comes before the update, and returns whether the step ends its epoch.
  virtual bool compute(Stepper& stepper) = 0;
  /// Comes after the update. Returns the samples of all ranks, since it last told any.
  virtual std::int64_t conclude(Stepper& stepper) = 0;

  /// Whether the ranks now have the same weights, and so may decide things together. The state's
  /// `seconds` change only at such steps, and are rank 0's.
  virtual bool is_meeting() const { return true; }
  /// Whether any rank has said, in the course of a step, that it was told to stop.
  virtual bool is_asked_to_stop() const { return false; }
};

/// For ranks that all take each step: a lone one, all-reduce, or local steps.
std::unique_ptr<Synchronizer> make_lockstep(TrainerState& trainer, const Team& team);

}  // namespace stoker
