#pragma once

#include <sys/types.h>

#include <chrono>
#include <optional>
#include <string>
#include <vector>

#include "base/threads/fork.h"

namespace stoker::foreign {

/// A program that this process has started. Destroying it kills the program and waits for it.
class ChildProcess {
 public:
  /// The child gets `descriptors` under the same numbers, no standard input, and SIGINT blocked,
  /// so that a Ctrl-C is left to its parent.
  ChildProcess(std::vector<std::string> command, std::vector<std::string> environment,
               const std::vector<int>& descriptors);
  ChildProcess(const ChildProcess&) = delete;
  ChildProcess& operator=(const ChildProcess&) = delete;
  ~ChildProcess() { end(std::chrono::steady_clock::now()); }

  bool has_ended();
  /// Waits for it to end, and kills it at `deadline`. A forked copy leaves it alone.
  void end(std::chrono::steady_clock::time_point deadline);
  /// Once it has ended: "process 412 exited with status 1".
  std::string fate() const;

 private:
  ProcessMark mark_;
  pid_t id_ = 0;
  bool ended_ = false;
  /// Unknown if other code has collected it.
  std::optional<int> status_;
};

}  // namespace stoker::foreign
