#include "data/iteration.h"

#include <utility>

#include "data/executor/executor.h"
#include "stoker/base/error.h"

namespace stoker {
namespace {

/// Starts its reader when the first item is asked for, and lets go of it at the epoch's end.
class EpochLoop : public Cursor {
 public:
  EpochLoop(std::shared_ptr<Pipeline> pipeline, const ReadOptions& options,
            std::unique_ptr<Reader> reader = nullptr)
      : pipeline_(std::move(pipeline)), options_(options), reader_(std::move(reader)) {}

  std::optional<Sample> next() final {
    if (ended_) {
      return std::nullopt;
    }
    if (!reader_) {
      reader_ = std::make_unique<Reader>(start_reader(pipeline_, options_));
    }
    std::optional<Sample> item = reader_->next();
    ended_ = !item;
    const Position position = reader_->position();
    moved_to(position, ended_ ? std::move(reader_) : nullptr);
    return item;
  }

  std::optional<Sample> peek() final { return reader_ ? reader_->peek() : std::nullopt; }

 private:
  /// `finished` is the reader if the epoch is over, and otherwise null.
  virtual void moved_to(const Position& /*position*/, std::unique_ptr<Reader> finished) {
    finished.reset();
  }

  std::shared_ptr<Pipeline> pipeline_;
  ReadOptions options_;
  std::unique_ptr<Reader> reader_;
  bool ended_ = false;
};

}  // namespace

class Iteration::Loop final : public EpochLoop {
 public:
  Loop(std::shared_ptr<Iteration> owner, const Position& start)
      : EpochLoop(owner->pipeline_, {.start = start}, std::move(owner->waiting_)),
        owner_(std::move(owner)),
        number_(++owner_->newest_loop_) {}

 private:
  void moved_to(const Position& position, std::unique_ptr<Reader> finished) override {
    const std::lock_guard lock(owner_->mutex_);
    if (number_ == owner_->newest_loop_) {
      owner_->position_ = position;
      owner_->waiting_ = std::move(finished);
    }
  }

  std::shared_ptr<Iteration> owner_;
  std::int64_t number_;
};

std::unique_ptr<Cursor> Iteration::next_loop() {
  const std::lock_guard lock(mutex_);
  position_ = next_start_;
  next_start_ = {position_.epoch + 1, 0};
  return std::make_unique<Loop>(shared_from_this(), position_);
}

Position Iteration::position() const {
  const std::lock_guard lock(mutex_);
  return position_;
}

void Iteration::move_to(const Position& position) {
  std::unique_ptr<Reader> outdated;  // Declared first, so that its threads end outside the lock.
  const std::lock_guard lock(mutex_);
  outdated = std::move(waiting_);
  position_ = next_start_ = position;
  ++newest_loop_;
}

std::unique_ptr<Cursor> epoch_loop(std::shared_ptr<Pipeline> pipeline, std::int64_t epoch) {
  return std::make_unique<EpochLoop>(std::move(pipeline),
                                     ReadOptions{.start = {epoch}, .end_epoch = epoch + 1});
}

Reader start_reader(std::shared_ptr<Pipeline> pipeline, const ReadOptions& options) {
  pipeline->plan().check(options.start);
  if (pipeline->plan().buckets) {
    throw UsageError("bucket must be followed by batch");
  }
  return Reader(std::make_unique<Executor>(std::move(pipeline), options));
}

}  // namespace stoker
