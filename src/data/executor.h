#pragma once

#include <atomic>
#include <condition_variable>
#include <deque>
#include <memory>
#include <mutex>
#include <optional>

#include "base/buffer_pool.h"
#include "base/thread_pool.h"
#include "data/pipeline.h"

namespace stoker {

/// Runs a pipeline on threads and delivers its items in order; the body of a Reader.
///
/// A fixed window of jobs, one an item, is under way at any time. Threads take single samples from
/// the oldest job, so even the first batch is made by all of them. The consumer adds a job for
/// each one it takes, which bounds memory, and epochs follow each other in the same window.
class Executor {
 public:
  Executor(std::shared_ptr<Pipeline> pipeline, const ReadOptions& options);
  Executor(const Executor&) = delete;
  Executor& operator=(const Executor&) = delete;
  ~Executor();

  std::optional<Sample> next();
  Position position() const { return delivered_; }

 private:
  struct Job;

  void fill_window();
  std::shared_ptr<Job> plan_job(const Span& step);
  void work_on(Job& job);
  void load_row(Job& job, std::int64_t row, Pipeline::Tally& tally);
  void finish(Job& job);

  std::shared_ptr<Pipeline> pipeline_;
  const Plan& plan_;
  ReadOptions options_;
  int thread_count_;
  int depth_;
  BufferPool buffers_;

  // Only the consumer touches these. A null job marks the end of an epoch.
  std::deque<std::shared_ptr<Job>> window_;
  Position scheduled_;
  Position delivered_;
  std::int64_t current_epoch_;

  std::mutex mutex_;
  std::condition_variable job_done_;
  std::atomic<bool> stopping_ = false;
  ThreadPool threads_;  // Last, so that they end before the rest goes.
};

}  // namespace stoker
