#include "data/executor.h"

#include <algorithm>
#include <exception>
#include <utility>

#include "base/stopwatch.h"

namespace stoker {

/// The making of one item: a batch, or a single sample.
struct Executor::Job {
  /// The position of the first row, and the flow's position once the item is handed over.
  Position start;
  Position after;
  std::int64_t rows = 0;
  std::optional<Permutation> order;
  std::optional<BatchBuilder> builder;

  std::atomic<std::int64_t> next_row = 0;
  std::atomic<std::int64_t> rows_done = 0;
  Sample result;

  // Guarded by the executor's mutex.
  bool done = false;
  std::exception_ptr error;
  std::int64_t error_row = 0;

  std::int64_t index_of(std::int64_t row) const {
    return order ? (*order)(start.sample + row) : start.sample + row;
  }
};

Executor::Executor(std::shared_ptr<Pipeline> pipeline, const ReadOptions& options)
    : pipeline_(std::move(pipeline)),
      plan_(pipeline_->plan()),
      options_(options),
      thread_count_(plan_.thread_count()),
      depth_(plan_.depth()),
      buffers_(2 * depth_ + 4),
      scheduled_(options.start),
      delivered_(options.start),
      current_epoch_(options.start.epoch),
      threads_(thread_count_) {
  plan_.check(options.start);
  fill_window();
}

Executor::~Executor() { stopping_ = true; }

std::optional<Sample> Executor::next() {
  if (window_.empty()) {
    return std::nullopt;
  }
  const std::shared_ptr<Job> job = window_.front();
  const Stopwatch waiting;
  if (job && job->rows > 0) {
    if (thread_count_ == 0) {
      work_on(*job);
    }
    std::unique_lock lock(mutex_);
    job_done_.wait(lock, [&] { return job->done; });
  }
  const double seconds_waited = waiting.seconds();
  window_.pop_front();
  fill_window();
  if (!job) {
    delivered_ = {++current_epoch_, 0};
    return std::nullopt;
  }
  delivered_ = job->after;
  pipeline_->record_delivery(job->rows, seconds_waited);
  if (job->error) {
    std::rethrow_exception(std::exchange(job->error, nullptr));
  }
  return std::move(job->result);
}

void Executor::fill_window() {
  // An epoch's end takes no memory, so one of them rides for free.
  const auto is_full = [&] {
    return std::ssize(window_) > depth_ ||
           (std::ssize(window_) == depth_ && std::ranges::count(window_, nullptr) == 0);
  };
  while (!is_full() && (!options_.end_epoch || scheduled_.epoch < *options_.end_epoch)) {
    const std::optional<Span> step = plan_.step_at(scheduled_.sample);
    if (!step) {
      window_.emplace_back();
      scheduled_ = {scheduled_.epoch + 1, 0};
      continue;
    }
    const std::shared_ptr<Job> job = window_.emplace_back(plan_job(*step));
    scheduled_.sample = step->end;
    threads_.submit([this, job] { work_on(*job); },
                    static_cast<int>(std::min<std::int64_t>(job->rows, thread_count_)));
  }
}

std::shared_ptr<Executor::Job> Executor::plan_job(const Span& step) {
  const std::int64_t epoch = scheduled_.epoch;
  const Span slice = plan_.slice_of(step);
  auto job = std::make_shared<Job>();
  job->start = {epoch, slice.begin};
  job->after = plan_.step_at(step.end) ? Position{epoch, step.end} : Position{epoch + 1, 0};
  job->rows = slice.size();
  job->result.set_count(0);  // It stays so if the slice is empty.
  if (plan_.shuffled) {
    job->order.emplace(plan_.source->size(), RandomKey{plan_.seed, RandomUse::shuffle, epoch});
  }
  if (plan_.batched()) {
    job->builder.emplace(job->rows, buffers_, [this, &job = *job](std::int64_t row) {
      return plan_.source->place(job.index_of(row));
    });
  }
  return job;
}

void Executor::work_on(Job& job) {
  Pipeline::Tally tally = pipeline_->new_tally();
  std::int64_t rows_taken = 0;
  for (std::int64_t row = job.next_row++; row < job.rows && !stopping_; row = job.next_row++) {
    load_row(job, row, tally);
    ++rows_taken;
  }
  if (rows_taken == 0) {
    return;
  }
  // Recorded first, so that the statistics cover every item that has been handed over.
  pipeline_->record(tally);
  if (job.rows_done.fetch_add(rows_taken) + rows_taken == job.rows) {
    finish(job);
  }
}

void Executor::load_row(Job& job, std::int64_t row, Pipeline::Tally& tally) {
  try {
    const Ticket ticket{{job.start.epoch, job.start.sample + row},
                        job.index_of(row),
                        job.builder ? &*job.builder : nullptr,
                        row};
    Sample sample = pipeline_->load(ticket, options_.keep_encoded, tally);
    if (!job.builder) {
      job.result = std::move(sample);
    }
  } catch (...) {
    // The first row's error wins, whichever thread was quicker.
    std::exception_ptr error = std::current_exception();
    const std::lock_guard lock(mutex_);
    if (!job.error || row < job.error_row) {
      std::swap(job.error, error);
      job.error_row = row;
    }
  }
}

void Executor::finish(Job& job) {
  // All rows are done, so until `done` is set the job is this thread's alone.
  if (job.builder && !job.error) {
    try {
      job.result = job.builder->finish();
      pipeline_->finish(job.result, job.start);
    } catch (...) {
      job.error = std::current_exception();
    }
  }
  {
    const std::lock_guard lock(mutex_);
    job.done = true;
  }
  job_done_.notify_one();
}

Reader::Reader(std::unique_ptr<Executor> executor) : executor_(std::move(executor)) {}
Reader::Reader(Reader&&) noexcept = default;
Reader& Reader::operator=(Reader&&) noexcept = default;
Reader::~Reader() = default;

std::optional<Sample> Reader::next() { return executor_->next(); }

Position Reader::position() const { return executor_->position(); }

}  // namespace stoker
