#include "base/threads/openmp_team.h"

#include <dlfcn.h>
#include <pthread.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <condition_variable>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <mutex>
#include <string>
#include <tuple>

namespace stoker::openmp {
namespace {

/// Null if the process has none of this name.
template <typename Function>
Function* function_named(const char* name) {
  return reinterpret_cast<Function*>(dlsym(RTLD_DEFAULT, name));
}

int ask(const char* name) {
  auto* function = function_named<int()>(name);
  return function == nullptr ? 1 : function();
}

void run_on_team(int threads, void (*body)(void*), void* data) {
  using Parallel = void(void (*body)(void*), void* data, unsigned threads, unsigned flags);
  function_named<Parallel>("GOMP_parallel")(body, data, threads, 0);
}

std::string name_of_thread(const std::filesystem::path& task) {
  std::string name;
  std::getline(std::ifstream(task / "comm"), name);
  return name;
}

void pin(int thread, int core) {
  cpu_set_t one{};
  CPU_SET(core, &one);
  sched_setaffinity(thread, sizeof(one), &one);
}

}  // namespace

int team_size() { return ask("omp_get_max_threads"); }

bool is_tuned() {
  constexpr std::array names = {"OMP_WAIT_POLICY", "GOMP_SPINCOUNT",    "KMP_BLOCKTIME",
                                "OMP_PROC_BIND",   "GOMP_CPU_AFFINITY", "OMP_PLACES"};
  // NOLINTNEXTLINE(concurrency-mt-unsafe): Stoker sets no variables.
  return std::ranges::any_of(names, [](const char* name) { return std::getenv(name) != nullptr; });
}

bool is_gnu() {
  return function_named<void()>("GOMP_parallel") != nullptr &&
         function_named<void()>("kmp_set_blocktime") == nullptr;
}

std::map<int, double> seconds_kept_waiting() {
  const std::string name = name_of_thread("/proc/thread-self");
  std::map<int, double> waits;
  std::error_code failure;
  for (std::filesystem::directory_iterator task("/proc/self/task", failure), end; task != end;
       task.increment(failure)) {
    double running = 0;
    double waiting = 0;
    if (name_of_thread(*task) == name &&
        std::ifstream(task->path() / "schedstat") >> running >> waiting) {
      waits[std::stoi(task->path().filename())] = waiting * 1e-9;
    }
  }
  return waits;
}

// libgomp reads its variables only when it is loaded. But it all but stops spinning while it has
// more threads than there are cores. So this keeps an idle team, which ends with its leader.
Sleeping::Sleeping() {
  const int threads = std::max(ask("omp_get_num_procs") - team_size(), 0) + 2;
  leader_ = std::make_unique<std::jthread>([threads](const std::stop_token& stop) {
    pthread_setname_np(pthread_self(), "stoker-idle");
    const auto nothing = [](void* /*data*/) {};
    run_on_team(threads, nothing, nullptr);
    std::mutex mutex;
    std::unique_lock lock(mutex);
    std::condition_variable_any().wait(lock, stop, [] { return false; });
  });
}

Sleeping::~Sleeping() {
  if (mark_.is_inherited()) {
    std::ignore = leader_.release();  // The thread is the parent's.
  }
}

bool Pinned::is_possible() {
  cpu_set_t allowed{};
  return sched_getaffinity(0, sizeof(allowed), &allowed) == 0 && CPU_COUNT(&allowed) == team_size();
}

Pinned::Pinned() {
  sched_getaffinity(0, sizeof(allowed_), &allowed_);
  for (int core = 0; core < CPU_SETSIZE; ++core) {
    if (CPU_ISSET(core, &allowed_)) {
      cores_.insert(core == sched_getcpu() ? cores_.begin() : cores_.end(), core);
    }
  }
  std::vector<int> threads(cores_.size(), -1);
  const auto note_thread = [](void* list) {
    static_cast<int*>(list)[ask("omp_get_thread_num")] = gettid();
  };
  run_on_team(static_cast<int>(threads.size()), note_thread, threads.data());
  for (std::size_t member = 1; member < threads.size(); ++member) {
    pin(threads[member], cores_[member]);
  }
}

// Also those that OpenMP has started since, which have inherited the leader's core.
Pinned::~Pinned() {
  for (const auto& [thread, seconds] : seconds_kept_waiting()) {
    sched_setaffinity(thread, sizeof(allowed_), &allowed_);
  }
}

void Pinned::pin_leader(bool is_pinned) const {
  if (is_pinned) {
    pin(0, cores_.front());
  } else {
    sched_setaffinity(0, sizeof(allowed_), &allowed_);
  }
}

}  // namespace stoker::openmp
