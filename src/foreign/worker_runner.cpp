#include "foreign/worker_runner.h"

#include <utility>
#include <vector>

#include "stoker/base/error.h"

namespace stoker::foreign {
namespace {

constexpr int max_processes = 1024;

/// Finds a pool for as long as others keep it, unless it is the parent process's.
struct PoolReference {
  std::weak_ptr<WorkerPool> pool;
  ProcessMark mark = {};

  std::shared_ptr<WorkerPool> lock() const { return mark.is_inherited() ? nullptr : pool.lock(); }
};

struct AllPools {
  ForkSafeMutex mutex;
  std::vector<PoolReference> references;
};

AllPools& all_pools() {
  static auto* const instance = new AllPools;  // Threads may use it while the process exits.
  return *instance;
}

std::shared_ptr<WorkerPool> new_pool(int processes, const Launch& launch) {
  std::shared_ptr<WorkerPool> pool(new WorkerPool(processes, launch),
                                   [mark = ProcessMark()](const WorkerPool* unused) {
                                     if (!mark.is_inherited()) {
                                       delete unused;
                                     }
                                   });
  AllPools& all = all_pools();
  const std::lock_guard lock(all.mutex);
  std::erase_if(all.references, [](const PoolReference& old) { return old.pool.expired(); });
  all.references.push_back({pool});
  return pool;
}

class WorkerRunner final : public Runner {
 public:
  WorkerRunner(int processes, Launcher launch)
      : processes_(processes), launch_(std::move(launch)) {}

  int threads_needed() const override { return processes_ * WorkerPool::channels_per_worker; }
  Affinity affinity() const override { return Affinity::epoch; }

  std::shared_ptr<void> start() const override {
    std::shared_ptr<WorkerPool> pool = current();
    const bool is_usable = pool && !pool->has_failed();
    const std::optional<Launch> launch =
        launch_(is_usable ? std::optional(pool->setup_hash()) : std::nullopt);
    if (!launch) {
      return pool;
    }
    if (is_usable) {
      pool->change_setup(*launch);
      return pool;
    }
    pool = new_pool(processes_, *launch);
    const std::lock_guard lock(mutex_);
    pools_.push_back({pool});
    return pool;
  }

  Sample run(const Call& call, Context& context) const override {
    const std::shared_ptr<WorkerPool> pool = current();
    if (!pool) {
      throw UsageError("the worker processes have not been started");
    }
    return pool->run(call, context);
  }

 private:
  /// The newest that is alive. There are several only after a failure, or if readers raced.
  std::shared_ptr<WorkerPool> current() const {
    const std::lock_guard lock(mutex_);
    for (; !pools_.empty(); pools_.pop_back()) {
      if (std::shared_ptr<WorkerPool> pool = pools_.back().lock()) {
        return pool;
      }
    }
    return nullptr;
  }

  int processes_;
  Launcher launch_;
  mutable ForkSafeMutex mutex_;
  mutable std::vector<PoolReference> pools_;
};

}  // namespace

std::shared_ptr<const Runner> make_worker_runner(int processes, Launcher launch) {
  if (processes < 1 || processes > max_processes) {
    throw UsageError("processes must be between 0 and ", max_processes, ", not ", processes);
  }
  return std::make_shared<WorkerRunner>(processes, std::move(launch));
}

void end_all_workers() {
  AllPools& all = all_pools();
  std::unique_lock lock(all.mutex);
  const std::vector<PoolReference> references = std::exchange(all.references, {});
  lock.unlock();
  for (const PoolReference& reference : references) {
    if (const std::shared_ptr<WorkerPool> pool = reference.lock()) {
      pool->end();
    }
  }
}

}  // namespace stoker::foreign
