#include "base/threads/thread_pool.h"

#include <pthread.h>
#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cmath>
#include <fstream>
#include <utility>

namespace stoker {
namespace {

std::atomic<int> sharers = 1;
thread_local int number_in_pool = 0;

}  // namespace

int available_cores() {
  cpu_set_t allowed;
  int cores = sched_getaffinity(0, sizeof(allowed), &allowed) == 0
                  ? CPU_COUNT(&allowed)
                  : static_cast<int>(std::thread::hardware_concurrency());
  // Holds "QUOTA PERIOD", or "max PERIOD" if there is no limit.
  std::ifstream limit("/sys/fs/cgroup/cpu.max");
  double quota = 0;
  double period = 0;
  if (limit >> quota >> period && period > 0) {
    cores = std::min(cores, static_cast<int>(std::ceil(quota / period)));
  }
  return std::max(cores / sharers, 1);
}

void share_cores(int processes) { sharers = std::max(processes, 1); }

std::string name_of_cores() {
  std::array<char, 256> host{};
  gethostname(host.data(), host.size() - 1);
  cpu_set_t allowed{};
  sched_getaffinity(0, sizeof(allowed), &allowed);
  return host.data() + std::string(reinterpret_cast<const char*>(&allowed), sizeof(allowed));
}

ThreadPool::ThreadPool(int threads) {
  threads_.reserve(threads);
  try {
    for (int number = 0; number < threads; ++number) {
      threads_.emplace_back([this, number] { work(number); });
    }
  } catch (...) {
    stop();
    throw;
  }
}

void ThreadPool::stop() {
  {
    const std::lock_guard lock(mutex_);
    is_stopped_ = true;
  }
  ready_.notify_all();
}

void ThreadPool::submit(std::function<void()> task, int copies) {
  if (copies == 0) {
    return;
  }
  Task shared = std::make_shared<const std::function<void()>>(std::move(task));
  {
    const std::lock_guard lock(mutex_);
    queue_.push_back({std::move(shared), copies});
  }
  ready_.notify_one();
}

int ThreadPool::worker_number() { return number_in_pool; }

ThreadPool::Task ThreadPool::take_task() {
  std::unique_lock lock(mutex_);
  ready_.wait(lock, [&] { return is_stopped_ || !queue_.empty(); });
  if (is_stopped_) {
    return nullptr;
  }
  Entry& first = queue_.front();
  Task task = first.task;
  const int copies_left = --first.copies;
  if (copies_left == 0) {
    queue_.pop_front();
  }
  lock.unlock();
  // Each wakes two more, so that the one who submits need not wake them all.
  for (int woken = 0; woken < std::min(copies_left, 2); ++woken) {
    ready_.notify_one();
  }
  return task;
}

void ThreadPool::work(int number) {
  number_in_pool = number;
  pthread_setname_np(pthread_self(), "stoker-worker");
  // So that waking it does not push aside the thread that trains, when all cores are busy.
  if (const sched_param no_priority{}; sched_getscheduler(0) == SCHED_OTHER) {
    sched_setscheduler(0, SCHED_BATCH, &no_priority);
  }
  while (const Task task = take_task()) {
    (*task)();
  }
}

}  // namespace stoker
