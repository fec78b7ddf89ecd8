#pragma once

#include <array>
#include <cstdint>

namespace stoker {

/// How the threads of an OpenMP team wait for each other.
enum class Waiting : std::uint8_t {
  /// As they do by themselves, which is quickest on a quiet machine.
  spinning,
  /// Which leaves their cores to others, but slows short operations.
  sleeping,
  /// Spinning, each on a core of its own, so that none keeps another from running.
  pinned,
};

/// Finds by trial which way is quickest, since that depends on the model and on the neighbours.
/// Once the team is crowded, a round tries each way and goes on with the best so far. Rounds grow
/// longer while the crowding lasts.
class WaitingTrials {
 public:
  /// Some steps that were taken in the way last chosen.
  struct Period {
    std::int64_t steps = 0;
    double seconds = 0;
    bool was_crowded = false;
    bool may_sleep = false;
    bool may_pin = false;
  };

  /// Returns the way for the next period.
  Waiting choose_after(const Period& period);
  /// Whether the crowding has outlasted a whole round.
  bool is_lasting() const { return rounds_ > 1; }

 private:
  struct Total {
    std::int64_t steps = 0;
    double seconds = 0;
  };

  /// 0 for a way that has not been tried in this round.
  double seconds_a_step(Waiting way) const;

  Waiting chosen_ = Waiting::spinning;
  std::array<Total, 3> totals_ = {};
  int rounds_ = 0;
  double seconds_left_ = 0;
};

}  // namespace stoker
