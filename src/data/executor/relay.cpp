#include "data/executor/relay.h"

#include <algorithm>
#include <utility>

#include "base/stopwatch.h"
#include "base/threads/host.h"
#include "base/values/objects.h"
#include "data/deferred.h"

namespace stoker {
namespace {

// Samples between two legs may be whole decoded photos, of which a batch would not fit in memory.
constexpr std::int64_t max_bytes_under_way = std::int64_t{256} << 20;
constexpr std::int64_t least_rows_a_thread = 2;

/// An interrupt is thrown at once. If the program goes on, this is what became of the sample.
std::exception_ptr cut_short() {
  return std::make_exception_ptr(Error("the loading of this item was interrupted"));
}

bool has_encoded(const Sample& sample) {
  return std::ranges::any_of(sample.fields(), [](const Field& field) { return field.encoded(); });
}

/// Without the files whose reading has been put off, since asking for their size would read them.
std::int64_t bytes_held(const Sample& sample) {
  std::int64_t bytes = sizeof(Sample);
  for (const Field& field : sample.fields()) {
    bytes += dynamic_cast<const Deferred*>(field.encoded()) == nullptr ? bytes_in(field) : 0;
  }
  return bytes;
}

}  // namespace

Executor::Relay::Relay(Executor& executor)
    : executor_(executor),
      legs_(executor.pipeline_->legs()),
      finishes_on_consumer_(executor.pipeline_->finishes_on_consumer()),
      next_runs_(legs_.size()) {}

void Executor::Relay::add(std::shared_ptr<Job> job) {
  if (job->choice.rows > 0) {
    jobs_.push_back(std::move(job));
    launch();
  }
}

// The consumer sets the pace here, so a longer window of batches would only hold more samples.
bool Executor::Relay::may_begin(const Job& job) const {
  return executor_.plan_.batched() ? job.number < executor_.jobs_taken_ + executor_.least_depth_
                                   : executor_.has_room_for(job);
}

void Executor::Relay::launch() {
  const std::int64_t least = least_rows_a_thread * executor_.thread_count_;
  const std::int64_t most =
      row_bytes_ == 0 ? least : std::max(least, max_bytes_under_way / row_bytes_);
  while (!jobs_.empty() && rows_under_way_ < most && may_begin(*jobs_.front()) &&
         !executor_.cancelled_) {
    Job& job = *jobs_.front();
    const std::int64_t first = job.next_row;
    const std::int64_t rows = std::min({job.run_length, job.choice.rows - first, most / least});
    Run& run = runs_.emplace_back(Run{jobs_.front(), first, std::vector<Sample>(rows)});
    rows_under_way_ += rows;
    if ((job.next_row += rows) == job.choice.rows) {
      jobs_.pop_front();
    }
    hand_on(run);
  }
}

void Executor::Relay::hand_on(Run& run) {
  run.is_parked = legs_[run.leg].is_consumers;
  if (run.is_parked) {
    executor_.progress_.notify_one();
  } else if (!executor_.cancelled_) {
    executor_.threads_.submit([this, &run] { work_on(run); });
  }
}

bool Executor::Relay::serve(std::chrono::milliseconds limit) {
  const auto deadline = std::chrono::steady_clock::now() + limit;
  const Visit visit;  // Before the lock, since its end may call into an interpreter.
  Lock lock(executor_.mutex_);
  while (!executor_.is_ready() && std::chrono::steady_clock::now() < deadline) {
    if (!work_once(lock)) {
      executor_.progress_.wait_until(lock, deadline);
    }
  }
  return executor_.is_ready();
}

bool Executor::Relay::is_due(const Job* job) const {
  return !executor_.plan_.batched() || job->number == executor_.jobs_taken_;
}

bool Executor::Relay::work_once(Lock& lock) {
  return finish_job(lock) || take_leg(lock) || answer_request(lock) || read_stream(lock);
}

bool Executor::Relay::finish_job(Lock& lock) {
  Job* job = executor_.window_.empty() ? nullptr : executor_.window_.front().get();
  if (job == nullptr || !std::exchange(job->awaits_consumer, false)) {
    return false;
  }
  lock.unlock();
  executor_.finish(*job);
  lock.lock();
  return true;
}

bool Executor::Relay::take_leg(Lock& lock) {
  // The later legs first, whose runs are older.
  for (std::size_t leg = legs_.size(); leg-- > 0;) {
    const std::int64_t place = next_runs_[leg] - runs_ended_;
    if (!legs_[leg].is_consumers || place >= std::ssize(runs_)) {
      continue;
    }
    if (Run& run = runs_[place]; run.is_parked && run.leg == leg && is_due(run.job.get())) {
      ++next_runs_[leg];
      run.is_parked = false;
      if (const std::exception_ptr interrupt = carry(run, lock)) {
        std::rethrow_exception(interrupt);
      }
      return true;
    }
  }
  return false;
}

bool Executor::Relay::answer_request(Lock& lock) {
  auto found =
      std::ranges::find_if(requests_, [&](const Request* one) { return is_due(one->job); });
  if (found == requests_.end()) {
    // If all threads wait on behalf of later batches, none is left to make the one that is due.
    if (std::ssize(requests_) < executor_.thread_count_) {
      return false;
    }
    found = requests_.begin();
  }
  Request& request = **found;
  requests_.erase(found);
  request.is_taken = true;
  lock.unlock();
  std::exception_ptr error;
  std::exception_ptr interrupt;
  try {
    (*request.errand)();
  } catch (const Interrupted&) {
    interrupt = std::current_exception();
    error = cut_short();
  } catch (...) {
    error = std::current_exception();
  }
  lock.lock();
  request.error = std::move(error);
  request.is_done = true;
  executor_.room_.notify_all();
  if (interrupt) {
    std::rethrow_exception(interrupt);
  }
  return true;
}

bool Executor::Relay::read_stream(Lock& lock) {
  const bool is_wanted = executor_.plan_.stream && !executor_.has_feeder_ &&
                         executor_.wants_job() &&
                         (executor_.window_.empty() || !executor_.plan_.batched());
  if (is_wanted) {
    executor_.add_job(lock);
  }
  return is_wanted;
}

void Executor::Relay::work_on(Run& run) {
  const Messenger messenger([&](const Errand& errand) { ask_consumer(errand, *run.job); });
  Lock lock(executor_.mutex_);
  if (const std::exception_ptr interrupt = carry(run, lock)) {
    lock.unlock();  // Nobody is left to tell, and dropping it may call into an interpreter.
  }
}

void Executor::Relay::ask_consumer(const Errand& errand, const Job& job) {
  Request request{&errand, &job};
  Lock lock(executor_.mutex_);
  requests_.push_back(&request);
  executor_.progress_.notify_one();
  executor_.room_.wait(
      lock, [&] { return request.is_done || (executor_.cancelled_ && !request.is_taken); });
  if (!request.is_done) {
    std::erase(requests_, &request);
    throw Interrupted();
  }
  lock.unlock();
  if (request.error) {
    std::rethrow_exception(request.error);
  }
}

bool Executor::Relay::is_light(const Run& run) const {
  return run.leg < legs_.size() && legs_[run.leg].is_light &&
         std::ranges::none_of(run.samples, has_encoded);
}

std::exception_ptr Executor::Relay::carry(Run& run, Lock& lock) {
  lock.unlock();
  const Stopwatch working;
  Pipeline::Tally tally = executor_.pipeline_->new_tally();
  std::exception_ptr interrupt = advance(run, tally);
  if (is_light(run)) {  // Not worth waking a thread for.
    advance(run, tally);
  }
  std::int64_t bytes = 0;
  for (const Sample& sample : run.samples) {
    bytes = std::max(bytes, bytes_held(sample));
  }
  const std::int64_t rows_done = run.leg == legs_.size() ? std::ssize(run.samples) : 0;
  std::shared_ptr<Job> job = run.job;
  const bool ends_job = executor_.account_for(*job, rows_done, tally, working.seconds());
  if (ends_job && !finishes_on_consumer_) {
    executor_.finish(*job);
  }
  lock.lock();
  row_bytes_ = std::max(row_bytes_, bytes);
  if (rows_done == 0) {
    hand_on(run);
  } else {
    job->awaits_consumer |= ends_job && finishes_on_consumer_;
    rows_under_way_ -= rows_done;
    run.job = nullptr;
    for (; !runs_.empty() && !runs_.front().job; ++runs_ended_) {
      runs_.pop_front();
    }
  }
  launch();
  if (ends_job) {
    executor_.progress_.notify_one();
  }
  // This may be the last reference, and dropping a job's objects may call into an interpreter.
  lock.unlock();
  job.reset();
  lock.lock();
  return interrupt;
}

std::exception_ptr Executor::Relay::advance(Run& run, Pipeline::Tally& tally) {
  Job& job = *run.job;
  const Pipeline::Leg& leg = legs_[run.leg++];
  if (leg.begin == 0 && run.first_row == 0) {
    executor_.read_ahead_.announce(job.announced);
  }
  BatchBuilder::Slots slots(job.builder ? &*job.builder : nullptr);
  std::exception_ptr interrupt;
  std::int64_t row = run.first_row;
  for (Sample& sample : run.samples) {
    try {
      if (executor_.cancelled_ || (job.failed && job.error_row <= row)) {
        sample = Sample();
      } else {
        executor_.pipeline_->advance(sample, leg, executor_.ticket_of(job, row, &slots), tally);
        if (run.leg == legs_.size()) {
          executor_.keep_row(job, row, std::exchange(sample, Sample()));
        }
      }
    } catch (const Interrupted&) {
      interrupt = std::current_exception();
      executor_.fail_row(job, row, leg.is_consumers ? cut_short() : interrupt);
      sample = Sample();
    } catch (...) {
      executor_.fail_row(job, row, std::current_exception());
      sample = Sample();
    }
    ++row;
  }
  return interrupt;
}

}  // namespace stoker
