#include "data/executor/pace.h"

#include <algorithm>
#include <cmath>

#include "base/numbers.h"
#include "data/chain.h"

namespace stoker {
namespace {

constexpr double seconds_a_run = 200e-6;
constexpr double least_seconds_a_row = 1e-8;

// What is prepared ahead for each thread stays within all three.
constexpr double seconds_ahead = 2e-3;
constexpr std::size_t bytes_ahead = std::size_t{4} << 20;
constexpr int items_ahead = 16;

// The consumer cannot be interrupted while a team makes an item.
constexpr double most_seconds_on_team = 10e-3;
// Threads that meet at a lock sleep for less.
constexpr double least_seconds_of_sleep = 200e-6;
constexpr double least_share_of_sleep = 0.25;
constexpr std::int64_t most_wakeful_items_needed = 256;

/// A stream keeps its depth, since it may be live, and would then go stale.
bool has_fixed_depth(const Plan& plan) { return plan.prefetch.depth || plan.stream; }

/// Not if the program has chosen the threads, or if a stage has its work done elsewhere.
bool may_use_team(const Plan& plan) {
  return !plan.prefetch.threads && !plan.stream && threads_needed_by(plan.stages()) == 0;
}

}  // namespace

Pace::Pace(const Plan& plan)
    : threads_(plan.thread_count()),
      least_depth_(plan.depth()),
      greatest_depth_(std::max(least_depth_, has_fixed_depth(plan) ? 0 : items_ahead * threads_)),
      depth_(least_depth_),
      seconds_a_row_(HUGE_VAL),
      may_use_team_(may_use_team(plan)) {}

void Pace::note(std::int64_t rows, double seconds, std::int64_t bytes) {
  // One slow item is more likely a thread that was pushed aside than a change in the data.
  seconds_a_row_ =
      std::clamp(seconds / static_cast<double>(rows), least_seconds_a_row, 2 * seconds_a_row_);
  most_rows_ = std::max(most_rows_, rows);
  most_bytes_ = std::max(most_bytes_, bytes);
  run_length_ = std::max<std::int64_t>(std::llround(seconds_a_run / seconds_a_row_), 1);
  const double by_time =
      threads_ * seconds_ahead / (seconds_a_row_ * static_cast<double>(most_rows_));
  const double by_memory = static_cast<double>(max_bytes()) / static_cast<double>(most_bytes_);
  depth_ = static_cast<int>(
      std::clamp<double>(std::min(by_time, by_memory), least_depth_, greatest_depth_));
}

void Pace::note_sleep(double seconds, double asleep) {
  if (asleep < std::max(least_seconds_of_sleep, least_share_of_sleep * seconds)) {
    ++wakeful_items_;
    return;
  }
  if (wakeful_items_ >= wakeful_items_needed_) {  // They were trusted too soon.
    wakeful_items_needed_ = std::min(4 * wakeful_items_needed_, most_wakeful_items_needed);
  }
  wakeful_items_ = 0;
}

bool Pace::suits_team() const {
  const std::int64_t rows_a_thread = divide_up(most_rows_, std::int64_t{std::max(threads_, 1)});
  return may_use_team_ && wakeful_items_ >= wakeful_items_needed_ &&
         seconds_a_row_ * static_cast<double>(rows_a_thread) < most_seconds_on_team;
}

int Pace::threads_for(std::int64_t rows) const {
  // A deep window has work for all threads without their meeting in each item.
  const int items = depth_ > least_depth_ ? refill_level() : 1;
  return static_cast<int>(
      std::min<std::int64_t>(divide_up(rows, run_length_), divide_up(threads_, items)));
}

std::size_t Pace::max_bytes() const { return threads_ * bytes_ahead; }

}  // namespace stoker
