#pragma once

#include <csignal>

namespace stoker {

/// While it lives, the first SIGINT or SIGTERM is only noted. A second has its default effect, so
/// a run that hangs can still be ended. The handlers from before come back afterwards.
class StopSignals {
 public:
  StopSignals();
  StopSignals(const StopSignals&) = delete;
  StopSignals& operator=(const StopSignals&) = delete;
  ~StopSignals();

  static bool received();

 private:
  struct sigaction previous_interrupt_ {};
  struct sigaction previous_terminate_ {};
};

}  // namespace stoker
