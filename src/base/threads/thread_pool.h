#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <memory>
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
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;
  ~ThreadPool() { stop(); }

  /// Queues `copies` runs of `task`, which must not throw.
  void submit(std::function<void()> task, int copies = 1);

  /// The calling thread's place in its pool, from 0. It is 0 for a thread that is in none.
  static int worker_number();

 private:
  using Task = std::shared_ptr<const std::function<void()>>;
  struct Entry {
    Task task;
    int copies;
  };

  void work(int number);
  /// Null once the pool is stopped.
  Task take_task();
  void stop();

  std::mutex mutex_;
  std::condition_variable ready_;
  std::deque<Entry> queue_;
  bool is_stopped_ = false;
  std::vector<std::jthread> threads_;  // Last, so that they end before the rest goes.
};

}  // namespace stoker
