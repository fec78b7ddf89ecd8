#pragma once

#include <functional>
#include <memory>

#include "base/threads/fork.h"

namespace stoker {

/// Lets a number of threads at a time do something that may take long. A forked child has them all,
/// whoever held them in the parent.
class Permits {
 public:
  explicit Permits(int count) : count_(count) {}

  /// Waits for a permit, which is given back with the result. `check` is called now and then, and
  /// ends the wait by throwing.
  std::shared_ptr<void> take(const std::function<void()>& check);

 private:
  struct State;

  int count_;
  ForkSafeMutex mutex_;
  std::shared_ptr<State> state_;
};

}  // namespace stoker
