#include "data/plan/sequence.h"

#include <algorithm>
#include <utility>

#include "data/failure.h"

namespace stoker {
namespace {

// The passes of an endless repeat are numbered as if an epoch had no more than this many.
constexpr std::int64_t endless_passes = std::int64_t{1} << 20;

class CheckedPass {
 public:
  CheckedPass(std::shared_ptr<const Stream> stream, const Context& context)
      : stream_(std::move(stream)), context_(context.with_key(context.key())) {}

  std::optional<Streamed> operator()() {
    check_wanted(context_);
    std::optional<Sample> sample = ended_ ? std::nullopt : read();
    ended_ = !sample;
    if (const auto size = stream_->size(); size && ended_ != (count_ == *size)) {
      throw DataError("the stream's size is given as ", *size, ", but epoch ", context_.key().epoch,
                      " has ", ended_ ? concat(count_) : "more", " samples");
    }
    if (!sample) {
      pass_ = nullptr;
      return std::nullopt;
    }
    return Streamed{count_++, std::move(*sample)};
  }

 private:
  std::optional<Sample> read() {
    try {
      if (!pass_) {
        pass_ = stream_->open(context_.key().epoch, Random(context_.key()));
      }
      return pass_();
    } catch (...) {
      rethrow_at(concat("sample ", count_));
    }
  }

  std::shared_ptr<const Stream> stream_;
  Context context_;
  Pass pass_;
  std::int64_t count_ = 0;
  bool ended_ = false;
};

std::optional<Streamed> draw(std::vector<Streamed>& buffer, Random& random) {
  if (buffer.empty()) {
    return std::nullopt;
  }
  std::swap(buffer[random.integer(0, std::ssize(buffer))], buffer.back());
  Streamed drawn = std::move(buffer.back());
  buffer.pop_back();
  return drawn;
}

}  // namespace

Sequence sequence_of(const std::shared_ptr<const Stream>& stream) {
  return {[stream](const Context& context) -> Feed { return CheckedPass(stream, context); },
          stream->size(), stream->classes(), stream->affinity()};
}

Sequence shuffled(const Sequence& input, std::int64_t buffer, int stage) {
  Sequence output = input;
  output.open = [=, open = input.open](const Context& context) -> Feed {
    const RandomKey key{context.key().seed, RandomUse::shuffle, context.key().epoch, 0, stage};
    return
        [=, feed = open(context), random = Random(key), held = std::vector<Streamed>()]() mutable {
          for (std::optional<Streamed> next; std::ssize(held) < buffer && (next = feed());) {
            held.push_back(std::move(*next));
          }
          return draw(held, random);
        };
  };
  return output;
}

Sequence sliced(const Sequence& input, std::int64_t begin, std::optional<std::int64_t> count) {
  Sequence output = input;
  if (input.size) {
    output.size = std::clamp<std::int64_t>(*input.size - begin, 0, count.value_or(*input.size));
  }
  output.open = [=, open = input.open](const Context& context) -> Feed {
    return [=, feed = open(context), to_skip = begin, given = std::int64_t{0}]() mutable {
      while (to_skip > 0 && feed()) {
        --to_skip;
      }
      return count && given++ >= *count ? std::nullopt : feed();
    };
  };
  return output;
}

Sequence repeated(const Sequence& input, std::optional<std::int64_t> times) {
  Sequence output = input;
  output.size = input.size && times ? std::optional(*input.size * *times) : std::nullopt;
  output.open = [=, open = input.open](const Context& context) -> Feed {
    return [=, outer = context.with_key(context.key()), feed = Feed(), started = std::int64_t{0},
            is_empty = false]() mutable {
      std::optional<Streamed> next = feed ? feed() : std::nullopt;
      // Without an end, an empty pass has to be one, or this would never return.
      while (!next && (times ? started < *times : !is_empty)) {
        const std::int64_t passes = times.value_or(endless_passes);
        RandomKey key = outer.key();
        key.epoch = key.epoch % (INT64_MAX / 2 / passes) * passes + started++;
        feed = open(outer.with_key(key));
        next = feed();
        is_empty = !next;
      }
      return next;
    };
  };
  return output;
}

Sequence with_exact_size(const Sequence& input, std::int64_t size) {
  Sequence endless = repeated(input, std::nullopt);
  endless.open = [open = endless.open](const Context& context) -> Feed {
    return [feed = open(context)] {
      std::optional<Streamed> next = feed();
      return next ? next : throw DataError("a stream without samples cannot be repeated");
    };
  };
  Sequence output = sliced(endless, 0, size);
  output.size = size;
  return output;
}

Sequence edited(const Sequence& input, const std::function<void(Sample&, Context&)>& edit) {
  Sequence output = input;
  output.open = [=, open = input.open](const Context& context) -> Feed {
    return [=, feed = open(context), outer = context.with_key(context.key()),
            key = context.key()]() mutable {
      std::optional<Streamed> next = feed();
      // A hole that fills up a bucket is passed on.
      for (; next && !next->error && !next->sample.is_dropped(); next = feed()) {
        try {
          try {
            Context own = outer.with_key(key);
            ++key.position;
            edit(next->sample, own);
          } catch (...) {
            rethrow_at(concat("sample ", next->index));
          }
        } catch (const Error&) {
          next->error = std::current_exception();
        }
        if (!next->sample.is_dropped()) {
          break;
        }
      }
      return next;
    };
  };
  return output;
}

}  // namespace stoker
