#pragma once

#include <chrono>
#include <deque>
#include <memory>
#include <mutex>
#include <vector>

#include "data/executor/executor.h"
#include "data/executor/visit.h"

namespace stoker {

/// Takes runs of samples through a pipeline's legs, back and forth between an executor's threads
/// and its consumer.
///
/// The threads work ahead as far as the first leg that is the consumer's, and park the samples
/// there. The consumer runs its legs while it waits, each in the order of the samples. Of a batched
/// flow it touches only the batch that it waits for, so those stages see the program as it is then.
/// Of single samples it goes on to the next ones, or the threads behind it would have one at a
/// time.
///
/// The executor's mutex guards all of it.
class Executor::Relay {
 public:
  explicit Relay(Executor& executor);

  /// These two need the mutex. The second starts as many runs as there is room for.
  void add(std::shared_ptr<Job> job);
  void launch();

  /// Has the consumer work and wait until its item is ready, or for about `limit`. Returns which.
  bool serve(std::chrono::milliseconds limit);

 private:
  using Lock = std::unique_lock<std::mutex>;

  struct Run {
    /// Null once it has been through all legs.
    std::shared_ptr<Job> job;
    std::int64_t first_row = 0;
    std::vector<Sample> samples = {};
    std::size_t leg = 0;
    bool is_parked = false;
  };

  /// A call that a thread has to leave to the consumer, from within a stage made of several.
  struct Request {
    const Errand* errand = nullptr;
    const Job* job = nullptr;
    std::exception_ptr error = {};
    bool is_taken = false;
    bool is_done = false;
  };

  /// These need the mutex, and each that takes the lock may leave it for a while.
  bool may_begin(const Job& job) const;
  bool is_due(const Job* job) const;
  void hand_on(Run& run);
  bool work_once(Lock& lock);
  bool finish_job(Lock& lock);
  bool take_leg(Lock& lock);
  bool answer_request(Lock& lock);
  bool read_stream(Lock& lock);
  /// Takes a run through its next leg. Returns an interrupt that the consumer has to throw.
  std::exception_ptr carry(Run& run, Lock& lock);

  std::exception_ptr advance(Run& run, Pipeline::Tally& tally);
  bool is_light(const Run& run) const;
  void work_on(Run& run);
  void ask_consumer(const Errand& errand, const Job& job);

  Executor& executor_;
  const std::vector<Pipeline::Leg> legs_;
  const bool finishes_on_consumer_;

  /// The jobs that have rows left to launch.
  std::deque<std::shared_ptr<Job>> jobs_;
  /// In order. Those under way never move.
  std::deque<Run> runs_;
  std::int64_t runs_ended_ = 0;
  /// For each leg of the consumer's, the number of the run whose turn it is.
  std::vector<std::int64_t> next_runs_;
  std::int64_t rows_under_way_ = 0;
  /// The most that a sample has held between two legs; 0 before the first.
  std::int64_t row_bytes_ = 0;
  std::deque<Request*> requests_;
};

}  // namespace stoker
