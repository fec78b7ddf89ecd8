#pragma once

#include <cstdint>

namespace stoker {

/// How far a run is.
struct Progress {
  /// The steps taken so far. A step is one update of the weights, or one that was skipped.
  std::int64_t step = 0;
  /// The epoch under way, from 0.
  std::int64_t epoch = 0;
  std::int64_t step_in_epoch = 0;
  /// 0 if it is not known, as for a stream without a size.
  std::int64_t steps_per_epoch = 0;
  /// Whether the last step of `epoch` has been taken.
  bool epoch_done = false;
  /// Training time so far, over all the processes that the run has taken.
  double seconds = 0;

  /// The limits that `fit` was given, or 0.
  std::int64_t epochs = 0;
  std::int64_t steps = 0;
  double minutes = 0;
  /// Whether a callback has finished the run before them.
  bool finished_early = false;

  /// Whether the limits tell how many steps the run has. If not, the next two throw UsageError.
  bool has_length() const { return steps > 0 || (epochs > 0 && steps_per_epoch > 0); }
  std::int64_t total_steps() const;
  /// How many of `total_steps()` are done, which is what a schedule should follow. It equals
  /// `step`, unless the length of an epoch has changed.
  std::int64_t steps_done() const;
  /// Such as 2.5. Throws UsageError if the length of an epoch is not known.
  double epochs_done() const;
  bool finished() const;
};

}  // namespace stoker
