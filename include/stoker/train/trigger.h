#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "stoker/train/progress.h"

namespace stoker {

/// Something is due whenever any of these is, and at the run's finish. 0 turns one off. If none is
/// given, it is due after every epoch.
struct Intervals {
  std::int64_t every_steps = 0;
  std::optional<std::int64_t> every_epochs = {};
  /// Of training time, so it does not fall on the same steps twice.
  double every_minutes = 0;
};

/// Tells a callback when to act. An epoch's last step is put off until `after_epoch`, so nothing
/// is due twice for one step.
class Trigger {
 public:
  /// Throws UsageError for a negative interval.
  explicit Trigger(const Intervals& intervals = {});

  /// Call each from the hook of the same name.
  void before_run(const Progress& progress) { last_seconds_ = progress.seconds; }
  bool after_step(const Progress& progress) { return !progress.epoch_done && is_due(progress); }
  bool after_epoch(const Progress& progress) { return is_due(progress); }

  /// In place of the last two, for a callback that asks once for each step.
  bool is_due(const Progress& progress);

  std::string describe() const;

 private:
  std::int64_t steps_;
  std::int64_t epochs_;
  double minutes_;
  /// Empty after it was due, so that the time that the action takes does not count.
  std::optional<double> last_seconds_;
};

}  // namespace stoker
