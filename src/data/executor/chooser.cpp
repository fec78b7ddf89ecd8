#include "data/executor/chooser.h"

#include <deque>
#include <exception>
#include <utility>

#include "stoker/base/error.h"

namespace stoker {
namespace {

/// Plans the step at `position`, in an epoch that has `end` samples or more, and moves past it.
std::optional<Choice> take_step(const Plan& plan, Position& position, std::int64_t end) {
  const std::int64_t epoch = position.epoch;
  const std::optional<Span> step = plan.step_at(position.sample, end);
  if (!step) {
    position = {epoch + 1, 0};
    return std::nullopt;
  }
  const Span slice = plan.slice_of(*step);
  position.sample = step->end;
  return Choice{{epoch, slice.begin},
                plan.step_at(step->end, end) ? position : Position{epoch + 1, 0},
                slice.size()};
}

/// Reads a little past each item, to know whether it is the epoch's last.
class StreamChooser {
 public:
  StreamChooser(const Plan& plan, const Sequence& stream, const Position& start,
                const Context& context)
      : plan_(plan), stream_(stream), position_(start), context_(context.with_key(context.key())) {}

  std::optional<Choice> operator()() {
    const std::int64_t first = position_.sample;
    read_ahead();
    if (error_ && std::ssize(ahead_) < plan_.step_size()) {
      std::rethrow_exception(error_);
    }
    std::optional<Choice> choice = take_step(plan_, position_, first + std::ssize(ahead_));
    if (!choice) {
      feed_ = nullptr;
      ahead_.clear();
      return choice;
    }
    const auto slice = std::make_move_iterator(ahead_.begin() + (choice->start.sample - first));
    choice->streamed.assign(slice, slice + choice->rows);
    ahead_.erase(ahead_.begin(), ahead_.begin() + (position_.sample - first));
    if (error_) {
      choice->after = position_;
    }
    return choice;
  }

 private:
  /// A failure is kept until the item that it belongs to is due.
  void read_ahead() {
    try {
      if (!feed_) {
        open();
      }
      while (!error_ && std::ssize(ahead_) < plan_.step_size() + plan_.least_step_size()) {
        std::optional<Streamed> next = feed_();
        if (!next) {
          break;
        }
        ahead_.push_back(std::move(*next));
      }
    } catch (const std::exception&) {
      error_ = std::current_exception();
    }
  }

  void open() {
    feed_ =
        stream_.open(context_.with_key({context_.key().seed, RandomUse::source, position_.epoch}));
    for (std::int64_t skipped = 0; skipped < position_.sample; ++skipped) {
      if (!feed_()) {
        throw UsageError("the stream ends after ", skipped, " samples, so epoch ", position_.epoch,
                         " has no position ", position_.sample);
      }
    }
  }

  const Plan& plan_;
  const Sequence& stream_;
  Position position_;
  Context context_;
  Feed feed_;
  std::deque<Streamed> ahead_;
  std::exception_ptr error_;
};

}  // namespace

Chooser make_chooser(const Plan& plan, const Position& start, const Context& context) {
  if (plan.stream) {
    return StreamChooser(plan, *plan.stream, start, context);
  }
  return [&plan, position = start]() mutable {
    return take_step(plan, position, plan.source->size());
  };
}

void add_reads_of(const Plan& plan, std::uint64_t seed, const Choice& item, Reads& reads) {
  const auto [epoch, first] = item.start;
  for (std::int64_t index = first; index < first + item.rows; ++index) {
    add_reads_of({plan.source.get(), index, {seed, RandomUse::source, epoch, index}}, reads);
  }
}

}  // namespace stoker
