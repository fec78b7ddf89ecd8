#pragma once

#include <chrono>
#include <exception>
#include <functional>
#include <string>

namespace stoker {

/// Ends work that is no longer wanted. It is no std::exception, so that code which deals with
/// failures lets it pass.
struct Interrupted {
  /// What the host wants raised, if it was the host that asked.
  std::exception_ptr cause;
};

/// The runtime that the core lives in. The defaults suit a C++ program; an interpreter has its own
/// signals, console and lock.
class Host {
 public:
  virtual ~Host() = default;

  /// Throws Interrupted if the user has asked this thread to stop.
  virtual void poll() {}
  /// Must not throw.
  virtual void write_console(const std::string& text);
  /// Runs `action`, which waits for threads that may be inside a user's function. A host may leave
  /// it to finish in the background.
  virtual void wind_up(const std::function<void()>& action) { action(); }

  static Host& current();
  /// `host` must last as long as the process.
  static void use(Host& host);
};

/// The longest that a wait goes on without looking for a reason to stop.
inline constexpr std::chrono::milliseconds poll_interval{50};

/// Polls the host, at most once an interval, so that any long loop can call it.
void check_interrupt();

}  // namespace stoker
