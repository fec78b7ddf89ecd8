#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "data/plan/plan.h"

namespace stoker {

/// Fits the way that work is handed out to what it costs. Waking a thread, or sharing a batch with
/// another, takes as long as loading many small samples. So those are taken in runs, and their
/// batches are prepared further ahead and several at a time. Nothing but speed depends on it.
class Pace {
 public:
  explicit Pace(const Plan& plan);

  /// Learns from an item that was made of `rows` samples.
  void note(std::int64_t rows, double seconds, std::int64_t bytes);
  /// Learns how much of an item's time its threads slept, as they do for a disk or a network.
  void note_sleep(double seconds, double asleep);

  /// How many rows of a batch a thread takes at a time.
  std::int64_t run_length() const { return run_length_; }
  /// How many threads share the making of an item of `rows` samples.
  int threads_for(std::int64_t rows) const;
  /// How many items are prepared ahead.
  int depth() const { return depth_; }
  /// More are started when no more than this many are left.
  int refill_level() const { return (least_depth_ + depth_) / 2; }
  /// A consumer that has had to wait is woken when so many are ready: those that it takes before
  /// it starts more, so that the threads have work meanwhile.
  int wake_level() const { return std::max(depth_ - refill_level(), 1); }
  /// Whether an openmp::Loan should make the next items, while the consumer waits. They must be
  /// quick, and have been seen not to sleep, which costs nothing in the background.
  bool suits_team() const;
  /// The most memory that items take if there are more of them than the plan asks for.
  std::size_t max_bytes() const;

 private:
  int threads_;
  int least_depth_;
  int greatest_depth_;
  int depth_;
  std::int64_t run_length_ = 1;
  double seconds_a_row_;
  std::int64_t most_rows_ = 1;
  std::int64_t most_bytes_ = 1;
  bool may_use_team_;
  /// How many items in a row have not slept, and how many it takes to trust that.
  std::int64_t wakeful_items_ = 0;
  std::int64_t wakeful_items_needed_ = 2;
};

}  // namespace stoker
