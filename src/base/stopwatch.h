#pragma once

#include <chrono>
#include <utility>

namespace stoker {

/// Measures wall-clock time from its construction.
class Stopwatch {
 public:
  double seconds() const { return Seconds(Clock::now() - start_).count(); }

  /// Returns the time so far and starts again.
  double lap() {
    const Clock::time_point previous = std::exchange(start_, Clock::now());
    return Seconds(start_ - previous).count();
  }

 private:
  using Clock = std::chrono::steady_clock;
  using Seconds = std::chrono::duration<double>;

  Clock::time_point start_ = Clock::now();
};

}  // namespace stoker
