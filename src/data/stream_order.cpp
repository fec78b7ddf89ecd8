#include "data/stream_order.h"

#include <utility>

#include "base/host.h"
#include "data/failure.h"

namespace stoker {

StreamOrder::StreamOrder(const Plan& plan, std::int64_t epoch, const std::atomic<bool>& cancelled)
    : plan_(plan),
      epoch_(epoch),
      cancelled_(cancelled),
      shuffling_({plan.seed, RandomUse::shuffle, epoch}) {}

std::optional<Streamed> StreamOrder::next() {
  if (!plan_.shuffled) {
    return read();
  }
  while (std::ssize(buffer_) < plan_.shuffle.buffer && !ended_) {
    if (std::optional<Streamed> streamed = read()) {
      buffer_.push_back(std::move(*streamed));
    }
  }
  if (buffer_.empty()) {
    return std::nullopt;
  }
  std::swap(buffer_[shuffling_.integer(0, std::ssize(buffer_))], buffer_.back());
  Streamed drawn = std::move(buffer_.back());
  buffer_.pop_back();
  return drawn;
}

std::optional<Streamed> StreamOrder::read() {
  if (ended_) {
    return std::nullopt;
  }
  if (cancelled_) {
    throw Interrupted();
  }
  check_interrupt();
  std::optional<Sample> sample;
  try {
    if (!pass_) {
      pass_ = plan_.stream->open(epoch_, Random({plan_.seed, RandomUse::source, epoch_}));
    }
    sample = pass_();
  } catch (...) {
    rethrow_at(plan_.place(count_));
  }
  ended_ = !sample;
  if (const auto size = plan_.stream->size(); size && ended_ != (count_ == *size)) {
    throw DataError("the stream's size is given as ", *size, ", but epoch ", epoch_, " has ",
                    ended_ ? concat(count_) : "more", " samples");
  }
  if (!sample) {
    pass_ = nullptr;
    return std::nullopt;
  }
  return Streamed{count_++, std::move(*sample)};
}

}  // namespace stoker
