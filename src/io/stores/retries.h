#pragma once

#include <atomic>
#include <functional>
#include <set>

#include "base/threads/fork.h"
#include "io/stores/transport.h"

namespace stoker {

/// When to try again, and when to give up. It reads STOKER_STALL_SECONDS and STOKER_RETRY_SECONDS.
class Retries {
 public:
  struct Watch {
    /// While this grows, the request is getting somewhere, and its failures so far do not count.
    const std::uint64_t* progress = nullptr;
    /// Once this is set, there is no further attempt.
    const std::atomic<bool>* is_unwanted = nullptr;
  };

  Retries();

  /// Calls `action` until it throws no PassingFailure, or throws IoError with `host_unreachable`.
  void run(const std::string& uri, const std::function<void(const Attempt&)>& action, Watch watch);

  template <typename Action>
  auto result_of(const std::string& uri, const Action& action) {
    std::invoke_result_t<Action, const Attempt&> result{};
    run(uri, [&](const Attempt& attempt) { result = action(attempt); }, {});
    return result;
  }

  Attempt first_attempt(const std::string& uri) const { return {uri, stall_seconds_}; }

 private:
  bool has_answered(const std::string& uri);
  void note_answer(const std::string& uri);
  void give_up_if_due(const std::string& uri, const PassingFailure& failure, int failures,
                      double seconds);

  double stall_seconds_;
  double retry_seconds_;
  std::atomic<bool> has_warned_ = false;
  ForkSafeMutex mutex_;
  /// The hosts and buckets that are known to be right, and so are worth waiting for.
  std::set<std::string> answered_;
};

}  // namespace stoker
