#pragma once

#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "stoker/predict/predictor.h"

namespace stoker {

struct Request {
  /// Whatever tells the owner whom the answer is for.
  std::shared_ptr<void> ticket;
  Sample sample;
};

/// Where requests wait until they make a batch. Thread-safe, for one taker.
class RequestQueue {
 public:
  explicit RequestQueue(const PredictorOptions& options);

  /// Waits for room, or unless `may_wait` goes beyond the bound. Throws UsageError once closed.
  void put(Request request, bool may_wait);

  /// Waits for a batch that is due, and takes the oldest such. Empty once closed and drained.
  std::vector<Request> take();

  void close();
  /// Throws UsageError if it is closed.
  void check_open() const;
  /// Without `batches`.
  PredictorStats stats() const;

 private:
  using Clock = std::chrono::steady_clock;

  struct Waiting {
    Request request;
    Clock::time_point deadline;
  };
  /// Requests that can be stacked, oldest first, by a description of their fields.
  using Lines = std::map<std::string, std::list<Waiting>>;

  Lines::iterator oldest_line(std::size_t least_size);
  Lines::iterator wait_for_line(std::unique_lock<std::mutex>& lock);

  std::size_t max_batch_size_;
  std::int64_t max_queue_;
  Clock::duration max_wait_{};

  mutable std::mutex mutex_;
  std::condition_variable has_work_;
  std::condition_variable has_room_;
  Lines lines_;
  PredictorStats stats_;
  std::atomic<bool> is_closed_ = false;
};

}  // namespace stoker
