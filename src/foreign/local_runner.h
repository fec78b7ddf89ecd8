#pragma once

#include <functional>
#include <memory>

#include "foreign/call.h"

namespace stoker::foreign {

/// Functions in this process.
struct LocalFunctions {
  std::function<Sample(const Call&, Context&)> call;
  /// Called before each epoch that a reader works on.
  std::function<void()> start;
};

/// Calls them on the flow's threads, ahead of the consumer, and at most `threads` at once. With 0
/// it calls them as a program's own loop would: one at a time, on the consumer's thread, and within
/// a Visit that has the turn.
std::shared_ptr<const Runner> make_local_runner(int threads, LocalFunctions functions);

}  // namespace stoker::foreign
