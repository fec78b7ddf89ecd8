#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <unordered_map>

#include "base/fork.h"
#include "data/nesting.h"
#include "stoker/base/error.h"

namespace stoker {
namespace {

std::int64_t usual_limit() {
  std::int64_t memory = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGE_SIZE);
  if (std::int64_t limit = 0; std::ifstream("/sys/fs/cgroup/memory.max") >> limit) {
    memory = std::min(memory, limit);
  }
  return memory / 4;
}

std::int64_t bytes_in(const Sample& sample) {
  std::size_t bytes = sizeof(Streamed) + sample.origin().size();
  for (const Field& field : sample.fields()) {
    bytes += sizeof(Field);
    if (const auto* array = std::get_if<Array>(&field.value)) {
      bytes += array->bytes().size();
    } else if (const Encoded* encoded = field.encoded()) {
      bytes += encoded->bytes().size();
    } else if (const auto* text = std::get_if<std::string>(&field.value)) {
      bytes += text->size();
    } else if (const auto* texts = std::get_if<std::vector<std::string>>(&field.value)) {
      std::ranges::for_each(*texts, [&](const std::string& one) { bytes += one.size(); });
    } else {
      std::ranges::for_each(sample.arrays(field.name),
                            [&](const Array& one) { bytes += one.bytes().size(); });
    }
  }
  return static_cast<std::int64_t>(bytes);
}

/// Samples by index, of the seed that asks first, for as long as there is room. What it lacks is
/// made again and comes out the same, so nothing but speed depends on it. Thread-safe.
class Store {
 public:
  explicit Store(std::int64_t room) : room_(room) {}

  std::optional<Streamed> find(std::uint64_t seed, std::int64_t index) {
    std::unique_lock lock(mutex_);
    const auto found = seed_ == seed ? entries_.find(index) : entries_.end();
    if (found == entries_.end()) {
      return std::nullopt;
    }
    const Streamed& entry = found->second;  // Entries never move or change.
    lock.unlock();
    return Streamed{entry.index, entry.sample.copy()};
  }

  /// Returns whether it now holds the sample.
  bool keep(std::uint64_t seed, std::int64_t index, const Streamed& streamed) {
    const std::int64_t bytes = bytes_in(streamed.sample);
    Streamed entry{streamed.index, streamed.sample.copy()};
    const std::lock_guard lock(mutex_);
    seed_ = seed_.value_or(seed);
    if (seed_ != seed || streamed.error || (bytes > room_ && !entries_.contains(index))) {
      return false;
    }
    room_ -= entries_.try_emplace(index, std::move(entry)).second ? bytes : 0;
    return true;
  }

  /// For a stream: whether it holds a whole pass, and that it now does.
  bool is_whole(std::uint64_t seed) {
    const std::lock_guard lock(mutex_);
    return is_whole_ && seed_ == seed;
  }
  void set_whole() {
    const std::lock_guard lock(mutex_);
    is_whole_ = true;
  }

 private:
  ForkSafeMutex mutex_;
  std::int64_t room_;
  std::optional<std::uint64_t> seed_;
  std::unordered_map<std::int64_t, Streamed> entries_;
  bool is_whole_ = false;
};

class Cached final : public Selection {
 public:
  Cached(const SourcePointer& source, std::int64_t room)
      : Selection({source}, source->size(), "cache",
                  [source](std::int64_t index, const RandomKey& key) {
                    return Located{source.get(), index, {key.seed, key.use, 0, index}};
                  }),
        store_(room) {}

  Sample read(std::int64_t index, Context& context) const override {
    const std::uint64_t seed = context.key().seed;
    std::optional<Streamed> entry = store_.find(seed, index);
    if (!entry) {
      entry = Streamed{index, Selection::read(index, context)};
      store_.keep(seed, index, *entry);
    }
    return std::move(entry->sample);
  }

 private:
  mutable Store store_;
};

Sequence cached(const Sequence& input, std::int64_t room) {
  Sequence output = input;
  output.open = [open = input.open, store = std::make_shared<Store>(room)](const Context& context) {
    const std::uint64_t seed = context.key().seed;
    if (store->is_whole(seed)) {
      return Feed([=, index = std::int64_t{0}]() mutable { return store->find(seed, index++); });
    }
    return Feed([=, feed = open(context.with_key({seed, context.key().use})),
                 index = std::int64_t{0}, all_kept = true]() mutable {
      std::optional<Streamed> next = feed();
      all_kept = all_kept && (!next || store->keep(seed, index++, *next));
      if (!next && all_kept && index > 0) {
        store->set_whole();
      }
      return next;
    });
  };
  return output;
}

}  // namespace

DataFlow DataFlow::cache(const CacheOptions& options) const {
  plan().check_can_choose("cache");
  const std::int64_t room = options.max_bytes ? *options.max_bytes : usual_limit();
  if (room < 0) {
    throw UsageError("cache: max_bytes cannot be ", room);
  }
  Plan next = plan();
  const Plan inner = take_inner_plan(next);
  next.record("cache()");
  if (next.stream) {
    next.stream = cached(as_sequence(inner, next.selections), room);
  } else {
    next.source = std::make_shared<Cached>(as_source(inner, next.selections), room);
  }
  return DataFlow(std::move(next));
}

}  // namespace stoker
