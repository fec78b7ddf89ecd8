#include "stoker/train/trigger.h"

#include "stoker/base/error.h"

namespace stoker {

Trigger::Trigger(const Intervals& intervals)
    : steps_(intervals.every_steps),
      epochs_(intervals.every_epochs.value_or(steps_ == 0 && intervals.every_minutes == 0 ? 1 : 0)),
      minutes_(intervals.every_minutes) {
  if (steps_ < 0 || epochs_ < 0 || !(minutes_ >= 0)) {
    throw UsageError("an interval cannot be negative, got every_steps=", steps_,
                     ", every_epochs=", epochs_, ", every_minutes=", minutes_);
  }
}

std::string Trigger::describe() const {
  return concat("every ", steps_, " steps, ", epochs_, " epochs or ", minutes_, " minutes");
}

bool Trigger::is_due(const Progress& progress) {
  const double since = last_seconds_.value_or(progress.seconds);
  const bool due = progress.finished() || (steps_ > 0 && progress.step % steps_ == 0) ||
                   (epochs_ > 0 && progress.epoch_done && (progress.epoch + 1) % epochs_ == 0) ||
                   (minutes_ > 0 && progress.seconds - since >= 60 * minutes_);
  last_seconds_ = due ? std::nullopt : std::optional(since);
  return due;
}

}  // namespace stoker
