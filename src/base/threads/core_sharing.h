#pragma once

#include <ctime>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "base/stopwatch.h"
#include "base/threads/openmp_team.h"
#include "base/threads/waiting_trials.h"

namespace stoker {

/// Lets CoreSharing pin threads to cores. A thread or process that a step starts would be stuck on
/// one core, so it is for Stoker's own programs, and the library never calls it.
void allow_pinning();

/// Has torch's threads share their cores with the loader and with other programs. It belongs to the
/// thread that calls torch.
///
/// Between two operations those threads spin. If one of them is kept from its core, the others spin
/// for as long as it is away. So while that happens, this changes how they wait. Their number stays
/// as it is, and with it every result.
///
/// While they spin on all cores, it can also lend them to the loader, as an openmp::Loan.
///
/// It does nothing without OpenMP, for a team of one, or if the environment tunes OpenMP already.
class CoreSharing {
 public:
  CoreSharing();

  /// Only if the CPU does the steps. Beside a GPU, the next step could be queued meanwhile.
  void allow_loans();
  /// Hold the result while torch computes, and start no thread meanwhile.
  [[nodiscard]] std::shared_ptr<void> computing() const;
  /// With the time that the step took, and that it waited for its batch.
  void note_step(double seconds);
  /// Once the cores have been crowded for a while, and only once: a line for the user. Else empty.
  std::string take_news();

 private:
  bool is_period_over() const;
  void end_period();
  void adopt(Waiting way);
  void review_loan();

  bool is_on_ = openmp::team_size() > 1 && !openmp::is_tuned();
  bool is_gnu_ = is_on_ && openmp::is_gnu();
  WaitingTrials trials_;
  WaitingTrials::Period period_;
  Stopwatch period_clock_;
  double least_period_seconds_;
  /// As they were when the period began.
  std::map<int, double> waits_;
  std::optional<openmp::Sleeping> sleeping_;
  std::optional<openmp::Pinned> pinned_;
  bool has_told_ = false;

  bool may_lend_ = false;
  std::int64_t steps_ = 0;
  std::clock_t cpu_time_at_period_ = 0;
  /// Over the last period. A team that spins when a step ends may yet sleep through most of it.
  bool was_team_busy_ = true;
  std::optional<openmp::Loan> loan_;
};

}  // namespace stoker
