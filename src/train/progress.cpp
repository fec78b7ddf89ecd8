#include "stoker/base/error.h"
#include "stoker/train/callback.h"

namespace stoker {
namespace {

std::int64_t known_length(const Progress& progress) {
  if (progress.steps_per_epoch == 0) {
    throw UsageError("the length of the run is needed, but that of its stream is not known; give ",
                     "from_iterable its size");
  }
  return progress.steps_per_epoch;
}

}  // namespace

std::int64_t Progress::total_steps() const { return known_length(*this) * epochs; }

std::int64_t Progress::steps_done() const { return known_length(*this) * epoch + step_in_epoch; }

}  // namespace stoker
