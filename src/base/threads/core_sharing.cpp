#include "base/threads/core_sharing.h"

#include <algorithm>
#include <atomic>
#include <system_error>
#include <utility>

#include "base/threads/thread_pool.h"

namespace stoker {
namespace {

// A thread that shares its core with one other waits for a quarter to a half of the time.
constexpr double crowded_share = 0.2;
constexpr double busy_share = 0.8;
constexpr double usual_period_seconds = 0.2;
constexpr std::int64_t least_period_steps = 4;
constexpr int brief = 8;
// With hundreds of threads, reading their counters must stay a small part of the time.
constexpr double least_period_in_readings = 200;

std::atomic<bool> is_pinning_allowed = false;

}  // namespace

void allow_pinning() { is_pinning_allowed = true; }

CoreSharing::CoreSharing() : least_period_seconds_(usual_period_seconds) {}

void CoreSharing::allow_loans() { may_lend_ = is_gnu_ && openmp::team_size() >= available_cores(); }

std::shared_ptr<void> CoreSharing::computing() const {
  if (!pinned_) {
    return nullptr;
  }
  pinned_->pin_leader(true);
  return {nullptr, [this](void* /*none*/) { pinned_->pin_leader(false); }};
}

void CoreSharing::note_step(double seconds) {
  ++period_.steps;
  period_.seconds += seconds;
  const bool is_over = is_on_ && is_period_over();
  if (is_over) {
    end_period();
  }
  // The team may fall asleep in the pauses of the first step, and a period may have thousands.
  if (++steps_ == brief * least_period_steps || is_over) {
    review_loan();
  }
}

void CoreSharing::review_loan() {
  if (!may_lend_ || !was_team_busy_ || !openmp::Loan::is_team_spinning()) {
    loan_.reset();
  } else if (!loan_) {
    loan_.emplace();
  }
}

bool CoreSharing::is_period_over() const {
  if (waits_.empty()) {
    return true;  // The first step starts the team, and is no measure of the others.
  }
  // Sleeping can make short steps several times slower, and a few dozen of them show that.
  const bool is_brief = sleeping_ && period_.steps >= brief * least_period_steps;
  return period_.steps >= least_period_steps &&
         period_.seconds >= least_period_seconds_ / (is_brief ? brief : 1);
}

void CoreSharing::end_period() {
  const double elapsed = period_clock_.lap();
  const double limit = crowded_share * elapsed;
  const std::clock_t cpu_time_before = std::exchange(cpu_time_at_period_, std::clock());
  const double cpu_seconds =
      static_cast<double>(cpu_time_at_period_ - cpu_time_before) / CLOCKS_PER_SEC;
  was_team_busy_ = waits_.empty() || cpu_seconds > busy_share * elapsed * openmp::team_size();
  const std::map<int, double> before = std::exchange(waits_, openmp::seconds_kept_waiting());
  least_period_seconds_ =
      std::clamp(least_period_in_readings * period_clock_.seconds(), usual_period_seconds, 1.0);
  is_on_ = !waits_.empty();
  bool has_new_threads = false;
  for (const auto& [thread, seconds] : waits_) {
    has_new_threads |= !before.contains(thread);
    period_.was_crowded |= before.contains(thread) && seconds - before.at(thread) > limit;
  }
  period_.may_sleep = is_gnu_;
  // A team that keeps replacing its threads would have them all on its leader's core.
  period_.may_pin =
      is_gnu_ && is_pinning_allowed && !has_new_threads && openmp::Pinned::is_possible();
  adopt(trials_.choose_after(std::exchange(period_, {})));
}

void CoreSharing::adopt(Waiting way) {
  if (way != Waiting::sleeping) {
    sleeping_.reset();
  }
  if (way != Waiting::pinned) {
    pinned_.reset();
  }
  if (way == Waiting::pinned && !pinned_) {
    pinned_.emplace();
  }
  try {
    if (way == Waiting::sleeping && !sleeping_) {
      sleeping_.emplace();
    }
  } catch (const std::system_error&) {
    is_on_ = false;  // There is no thread to be had, and only speed depends on it.
  }
}

std::string CoreSharing::take_news() {
  if (has_told_ || !trials_.is_lasting()) {
    return {};
  }
  has_told_ = true;
  return std::string("Torch's threads are short of cores, beside the loader or other programs. ") +
         (is_gnu_ ? "They now wait for each other in whichever way is quickest. "
                  : "Try OMP_WAIT_POLICY=passive. ") +
         "Fewer threads (OMP_NUM_THREADS) may be faster, but round differently.";
}

}  // namespace stoker
