#pragma once

#include "stoker/train/trainer.h"

namespace stoker {

/// While it lives, the first SIGINT or SIGTERM is only noted. That brings back the handlers from
/// before, so a second one can still end a run that hangs.
class StopSignals {
 public:
  /// Unless `quiet`, a signal is answered at once on standard error.
  explicit StopSignals(bool quiet);
  StopSignals(const StopSignals&) = delete;
  StopSignals& operator=(const StopSignals&) = delete;
  ~StopSignals();

  static bool received();

 private:
  /// If another is alive already, this one shares its handlers.
  bool is_first_;
};

/// By the options' stop token, or by a signal if they handle those.
bool is_told_to_stop(const TrainerOptions& options);

}  // namespace stoker
