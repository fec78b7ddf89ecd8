#include "base/threads/waiting_trials.h"

#include <algorithm>
#include <cmath>

namespace stoker {
namespace {

constexpr double seconds_of_first_round = 4;
constexpr int most_doublings = 3;

}  // namespace

Waiting WaitingTrials::choose_after(const Period& period) {
  if (seconds_left_ <= 0) {
    if (!period.was_crowded) {
      rounds_ = 0;
      return chosen_;
    }
    totals_ = {};
    seconds_left_ = std::ldexp(seconds_of_first_round, std::min(rounds_++, most_doublings));
  }
  Total& total = totals_.at(static_cast<std::size_t>(chosen_));
  total.steps += period.steps;
  total.seconds += period.seconds;
  seconds_left_ -= period.seconds;

  // Whether the cores are free again shows only while spinning, so a round ends with that.
  chosen_ = Waiting::spinning;
  const auto consider = [&](Waiting way, bool is_possible) {
    if (is_possible && seconds_left_ > 0 && seconds_a_step(way) < seconds_a_step(chosen_)) {
      chosen_ = way;
    }
  };
  consider(Waiting::sleeping, period.may_sleep);
  consider(Waiting::pinned, period.may_pin);
  return chosen_;
}

double WaitingTrials::seconds_a_step(Waiting way) const {
  const Total& total = totals_.at(static_cast<std::size_t>(way));
  return total.steps == 0 ? 0 : total.seconds / static_cast<double>(total.steps);
}

}  // namespace stoker
