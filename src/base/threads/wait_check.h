#pragma once

#include <functional>

namespace stoker {

/// While it lasts, `check_interrupt` on this thread also calls `check`, which throws Interrupted
/// once the work is no longer wanted. It reaches waits that lie far below whoever knows that.
class WaitCheck {
 public:
  explicit WaitCheck(std::function<void()> check);
  WaitCheck(const WaitCheck&) = delete;
  WaitCheck& operator=(const WaitCheck&) = delete;
  ~WaitCheck();

  /// Calls this thread's innermost, if it has one.
  static void call();

 private:
  std::function<void()> check_;
  const WaitCheck* outer_;
};

}  // namespace stoker
