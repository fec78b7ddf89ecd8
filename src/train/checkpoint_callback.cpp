#include "stoker/base/error.h"
#include "stoker/train/callbacks.h"

namespace stoker {

Checkpoint::Checkpoint(const CheckpointOptions& options) : options_(options) {
  if (options.every_steps < 0 || options.every_epochs < 0 || !(options.every_minutes >= 0)) {
    throw UsageError("Checkpoint: an interval cannot be negative");
  }
  if (options.keep < 1) {
    throw UsageError("Checkpoint: keep must be at least 1, not ", options.keep);
  }
}

void Checkpoint::before_run(Run& run) {
  if (run.folder().empty()) {
    throw UsageError("Checkpoint needs a run folder to save in");
  }
  last_request_ = std::chrono::steady_clock::now();
}

void Checkpoint::after_step(Run& run) {
  const std::chrono::duration<double, std::ratio<60>> minutes =
      std::chrono::steady_clock::now() - last_request_;
  if ((options_.every_steps > 0 && run.progress().step % options_.every_steps == 0) ||
      (options_.every_minutes > 0 && minutes.count() >= options_.every_minutes)) {
    request(run);
  }
}

void Checkpoint::after_epoch(Run& run) {
  if (options_.every_epochs > 0 && (run.progress().epoch + 1) % options_.every_epochs == 0) {
    request(run);
  }
}

void Checkpoint::request(Run& run) {
  run.request_checkpoint();
  last_request_ = std::chrono::steady_clock::now();
}

}  // namespace stoker
