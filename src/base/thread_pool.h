#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

namespace stoker {

/// The cores that this process may use, given its CPU affinity and its container's quota.
int available_cores();
/// Divides them from now on by the number of processes that have the same ones.
void share_cores(int processes);
/// Equal for the processes that may use the same cores of the same machine.
std::string name_of_cores();

/// Runs tasks on a fixed set of threads, starting them in the order they were submitted.
/// Destroying it waits for the running tasks and drops those that have not started.
class ThreadPool {
 public:
  explicit ThreadPool(int threads);

  /// Queues `copies` runs of `task`, which must not throw.
  void submit(const std::function<void()>& task, int copies = 1);

 private:
  void work(const std::stop_token& stop);

  std::mutex mutex_;
  std::condition_variable_any ready_;
  std::deque<std::function<void()>> tasks_;
  std::vector<std::jthread> threads_;  // Last, so that they end before the rest goes.
};

}  // namespace stoker
