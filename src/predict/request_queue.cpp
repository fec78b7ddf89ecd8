#include "predict/request_queue.h"

#include <algorithm>

#include "base/checks.h"
#include "base/encoding/text.h"
#include "base/threads/host.h"
#include "stoker/base/error.h"

namespace stoker {
namespace {

constexpr double longest_wait = 86'400;

/// Equal for samples that can be stacked, whatever the order of their fields.
std::string signature_of(const Sample& sample) {
  std::vector<std::string> parts;
  for (const Field& field : sample.fields()) {
    const auto* array = std::get_if<Array>(&field.value);
    const ArrayType type = array == nullptr ? ArrayType() : array->type();
    parts.push_back(concat(field.name.size(), ":", field.name, name_of(field.kind),
                           field.value.index(), type, static_cast<int>(type.layout)));
  }
  std::ranges::sort(parts);
  return join(parts, " ");
}

}  // namespace

RequestQueue::RequestQueue(const PredictorOptions& options)
    : max_batch_size_(options.max_batch_size), max_queue_(options.max_queue) {
  check_at_least("Predictor: max_batch_size", options.max_batch_size, 1);
  check_at_least("Predictor: max_queue", options.max_queue, 1);
  if (!(options.max_wait_seconds >= 0 && options.max_wait_seconds <= longest_wait)) {
    throw UsageError("Predictor: max_wait_seconds must lie between 0 and ", longest_wait, ", not ",
                     options.max_wait_seconds);
  }
  max_wait_ = std::chrono::duration_cast<Clock::duration>(
      std::chrono::duration<double>(options.max_wait_seconds));
}

void RequestQueue::put(Request request, bool may_wait) {
  const std::string signature = signature_of(request.sample);
  std::unique_lock lock(mutex_);
  const auto may_go_on = [&] { return !may_wait || is_closed_ || stats_.waiting < max_queue_; };
  while (!may_go_on()) {
    lock.unlock();
    check_interrupt();
    lock.lock();
    has_room_.wait_for(lock, poll_interval, may_go_on);
  }
  check_open();
  lines_[signature].push_back({std::move(request), Clock::now() + max_wait_});
  ++stats_.requests;
  ++stats_.waiting;
  has_work_.notify_one();
}

RequestQueue::Lines::iterator RequestQueue::oldest_line(std::size_t least_size) {
  auto oldest = lines_.end();
  for (auto line = lines_.begin(); line != lines_.end(); ++line) {
    if (line->second.size() >= least_size &&
        (oldest == lines_.end() ||
         line->second.front().deadline < oldest->second.front().deadline)) {
      oldest = line;
    }
  }
  return oldest;
}

RequestQueue::Lines::iterator RequestQueue::wait_for_line(std::unique_lock<std::mutex>& lock) {
  has_work_.wait(lock, [&] { return is_closed_ || !lines_.empty(); });
  const auto oldest = oldest_line(1);
  // In a closed or full queue, no request can come that would be worth the wait.
  while (!is_closed_ && stats_.waiting < max_queue_ &&
         Clock::now() < oldest->second.front().deadline) {
    if (const auto full = oldest_line(max_batch_size_); full != lines_.end()) {
      return full;
    }
    has_work_.wait_until(lock, oldest->second.front().deadline);
  }
  return oldest;
}

std::vector<Request> RequestQueue::take() {
  std::vector<Request> batch;
  std::unique_lock lock(mutex_);
  const auto line = wait_for_line(lock);
  if (line == lines_.end()) {
    return batch;
  }
  for (std::list<Waiting>& waiting = line->second;
       !waiting.empty() && batch.size() < max_batch_size_; waiting.pop_front()) {
    batch.push_back(std::move(waiting.front().request));
  }
  if (line->second.empty()) {
    lines_.erase(line);
  }
  stats_.waiting -= std::ssize(batch);
  has_room_.notify_all();
  return batch;
}

void RequestQueue::close() {
  const std::lock_guard lock(mutex_);
  is_closed_ = true;
  has_work_.notify_all();
  has_room_.notify_all();
}

void RequestQueue::check_open() const {
  if (is_closed_) {
    throw UsageError("the predictor is closed");
  }
}

PredictorStats RequestQueue::stats() const {
  const std::lock_guard lock(mutex_);
  return stats_;
}

}  // namespace stoker
