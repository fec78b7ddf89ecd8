#include "base/thread_pool.h"

#include <pthread.h>
#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cmath>
#include <fstream>

namespace stoker {
namespace {

std::atomic<int> sharers = 1;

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
  for (int index = 0; index < threads; ++index) {
    threads_.emplace_back([this](const std::stop_token& stop) { work(stop); });
  }
}

void ThreadPool::submit(const std::function<void()>& task, int copies) {
  {
    const std::lock_guard lock(mutex_);
    tasks_.insert(tasks_.end(), copies, task);
  }
  for (int copy = 0; copy < copies; ++copy) {
    ready_.notify_one();
  }
}

void ThreadPool::work(const std::stop_token& stop) {
  pthread_setname_np(pthread_self(), "stoker-worker");
  // So that waking it does not push aside the thread that trains, when all cores are busy.
  if (const sched_param no_priority{}; sched_getscheduler(0) == SCHED_OTHER) {
    sched_setscheduler(0, SCHED_BATCH, &no_priority);
  }
  while (true) {
    std::unique_lock lock(mutex_);
    ready_.wait(lock, stop, [&] { return !tasks_.empty(); });
    if (stop.stop_requested()) {
      return;
    }
    const std::function<void()> task = std::move(tasks_.front());
    tasks_.pop_front();
    lock.unlock();
    task();
  }
}

}  // namespace stoker
