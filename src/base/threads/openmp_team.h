#pragma once

#include <sched.h>

#include <map>
#include <memory>
#include <thread>
#include <vector>

#include "base/threads/fork.h"

/// The calling thread's OpenMP team, on which torch computes. The core does not link OpenMP, and
/// uses the one that the process has.
namespace stoker::openmp {

/// 1 without OpenMP.
int team_size();
/// Whether the environment says how the team waits or where it runs.
bool is_tuned();
/// The two classes below need this. LLVM's and Intel's have GNU's functions, but not its ways.
bool is_gnu();

/// By thread, the seconds for which it was ready to run but had no core. It is empty if the kernel
/// does not tell. A team is known by the name that it inherits, so idle strangers may be among it.
std::map<int, double> seconds_kept_waiting();

/// While one lives, every team sleeps between operations instead of spinning.
class Sleeping {
 public:
  Sleeping();
  Sleeping(const Sleeping&) = delete;
  Sleeping& operator=(const Sleeping&) = delete;
  ~Sleeping();

 private:
  ProcessMark mark_;
  std::unique_ptr<std::jthread> leader_;
};

/// While one lives, each of the team's threads has a core of its own. The calling thread keeps to
/// its own only when told, since any thread that it starts meanwhile inherits that for good.
class Pinned {
 public:
  /// Whether the team has exactly one thread for each core.
  static bool is_possible();

  Pinned();
  Pinned(const Pinned&) = delete;
  Pinned& operator=(const Pinned&) = delete;
  ~Pinned();

  void pin_leader(bool is_pinned) const;

 private:
  cpu_set_t allowed_{};
  /// The first is the leader's.
  std::vector<int> cores_;
};

}  // namespace stoker::openmp
