#pragma once

#include <cstdint>
#include <filesystem>
#include <string>

#include "stoker/data/data_flow.h"
#include "stoker/report/history.h"
#include "stoker/train/learner.h"

namespace stoker {

/// How far a run is.
struct Progress {
  /// The steps taken so far. A step is one update of the weights.
  std::int64_t step = 0;
  /// The epoch under way, from 0.
  std::int64_t epoch = 0;
  std::int64_t step_in_epoch = 0;
  /// 0 if the flow is a stream of unknown size.
  std::int64_t steps_per_epoch = 0;
  std::int64_t epochs = 0;
  /// Whether the last step of `epoch` has been taken.
  bool epoch_done = false;

  /// These two throw UsageError if the length of an epoch is not known.
  std::int64_t total_steps() const;
  /// How many of `total_steps()` are done, which is what a schedule should follow. It equals
  /// `step`, unless a resume by force has changed the length of an epoch.
  std::int64_t steps_done() const;
  bool finished() const { return epoch + (epoch_done ? 1 : 0) >= epochs; }
};

/// What a callback can see and do.
class Run {
 public:
  virtual ~Run() = default;

  virtual Learner& learner() = 0;
  virtual const DataFlow& flow() const = 0;
  virtual const Progress& progress() const = 0;
  /// The run folder, or an empty path.
  virtual const std::filesystem::path& folder() const = 0;
  /// The outputs of the last step.
  virtual const StepOutputs& outputs() const = 0;
  virtual const History& history() const = 0;

  /// Adds a value to the record of this step, or in `after_epoch` of this epoch.
  virtual void log(const std::string& name, double value) = 0;
  /// What that record holds so far.
  virtual const Metrics& logged() const = 0;
  /// Writes a line to the run's log, and unless the Trainer is quiet to standard error.
  virtual void announce(const std::string& message) = 0;

  /// These take effect once every callback has seen this step, and the epoch's end if it is one.
  virtual void request_checkpoint() = 0;
  virtual void request_stop() = 0;
};

/// Everything in a run beyond the step itself. The Trainer calls:
///
///     before_run
///     for each epoch:
///       before_epoch
///       for each batch: before_step, (the step), after_step
///       after_epoch
///     after_run
///
/// A resumed run calls `load_state`, then `before_run`, and goes on from where it was saved.
class Callback {
 public:
  virtual ~Callback() = default;

  /// Checkpoints file the state under this name, numbered if several callbacks share it.
  virtual std::string name() const = 0;
  /// The options that change the run's results. A resumed run compares them.
  virtual std::string settings() const { return {}; }

  /// Whether it logs values that others act on. Such callbacks run first; apart from that they run
  /// in the order they were added.
  virtual bool measures() const { return false; }

  virtual void before_run(Run& /*run*/) {}
  virtual void before_epoch(Run& /*run*/) {}
  virtual void before_step(Run& /*run*/) {}
  virtual void after_step(Run& /*run*/) {}
  virtual void after_epoch(Run& /*run*/) {}
  virtual void after_run(Run& /*run*/) {}

  /// What a checkpoint must keep for it, as JSON text. Empty if nothing.
  virtual std::string state() const { return {}; }
  virtual void load_state(const std::string& /*state*/) {}
};

}  // namespace stoker
