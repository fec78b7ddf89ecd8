#pragma once

#include <sched.h>

#include <functional>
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
/// The classes below need this. LLVM's and Intel's have GNU's functions, but not its ways.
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

/// While a team spins on every core, work in the background is not free: it pushes one thread
/// aside, and the others wait for that. Between two steps the team can do it on all cores at once.
/// While a Loan lives, the flows that its thread reads may have their samples loaded so.
class Loan {
 public:
  /// Whether the team has several threads, and all of them are spinning right now.
  static bool is_team_spinning();
  static bool is_open();
  /// Calls `body`, which must not throw, on every thread of the team, and so also on this one.
  /// To OpenMP code in it, each looks like a thread of its own, so results do not change.
  static void run(std::function<void()> body);

  Loan();
  Loan(const Loan&) = delete;
  Loan& operator=(const Loan&) = delete;
  ~Loan();
};

}  // namespace stoker::openmp
