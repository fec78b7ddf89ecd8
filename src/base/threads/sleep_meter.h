#pragma once

#include <sys/resource.h>

#include <algorithm>
#include <cstdint>
#include <ctime>

#include "base/stopwatch.h"

namespace stoker {

/// Measures how long the thread that made it has since waited for something other than a core.
class SleepMeter {
 public:
  /// If it has slept at all, any time for which it was pushed aside counts too.
  double seconds() const {
    return sleeps() == sleeps_ ? 0
                               : std::max(clock_.seconds() - (cpu_seconds() - cpu_seconds_), 0.0);
  }

 private:
  static std::int64_t sleeps() {
    rusage usage{};
    getrusage(RUSAGE_THREAD, &usage);
    return usage.ru_nvcsw;
  }

  static double cpu_seconds() {
    timespec time{};
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return static_cast<double>(time.tv_sec) + 1e-9 * static_cast<double>(time.tv_nsec);
  }

  std::int64_t sleeps_ = sleeps();
  double cpu_seconds_ = cpu_seconds();
  Stopwatch clock_;
};

}  // namespace stoker
