#include "stoker/train/progress.h"

#include "stoker/base/error.h"

namespace stoker {
namespace {

std::int64_t known_epoch_length(const Progress& progress) {
  if (progress.steps_per_epoch == 0) {
    throw UsageError("the length of an epoch is needed, but that of its stream is not known; give ",
                     "from_iterable its size, or the Trainer steps_per_epoch");
  }
  return progress.steps_per_epoch;
}

/// Whether the limit on steps comes before that on epochs.
bool ends_by_steps(const Progress& progress) {
  if (progress.steps == 0 && progress.epochs == 0) {
    throw UsageError(
        "the length of the run is needed; give fit epochs or steps, and not only time");
  }
  const std::int64_t left_by_epochs =
      (progress.epochs - progress.epoch) * progress.steps_per_epoch - progress.step_in_epoch;
  return progress.steps > 0 && (progress.epochs == 0 || progress.steps_per_epoch == 0 ||
                                progress.steps - progress.step <= left_by_epochs);
}

}  // namespace

std::int64_t Progress::total_steps() const {
  return ends_by_steps(*this) ? steps : known_epoch_length(*this) * epochs;
}

std::int64_t Progress::steps_done() const {
  return ends_by_steps(*this) ? step : known_epoch_length(*this) * epoch + step_in_epoch;
}

double Progress::epochs_done() const {
  const std::int64_t length = known_epoch_length(*this);
  return static_cast<double>(length * epoch + step_in_epoch) / static_cast<double>(length);
}

bool Progress::finished() const {
  return finished_early || (epochs > 0 && epoch + (epoch_done ? 1 : 0) >= epochs) ||
         (steps > 0 && step >= steps) || (minutes > 0 && seconds >= 60 * minutes);
}

}  // namespace stoker
