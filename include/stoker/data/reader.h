#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <iterator>
#include <memory>
#include <optional>
#include <utility>

#include "stoker/base/sample.h"

namespace stoker {

/// A place in a flow. `sample` counts the epoch's samples handed over on all ranks together, so
/// it holds for any batch size, rank count and prefetch depth.
struct Position {
  std::int64_t epoch = 0;
  std::int64_t sample = 0;

  bool operator==(const Position&) const = default;
};

struct ReadOptions {
  Position start = {};
  /// The first epoch that will not be read. Without it, threads always run ahead into the next.
  std::optional<std::int64_t> end_epoch = {};
  /// Hands single samples over with their images undecoded, for code that only stores them.
  bool keep_encoded = false;
};

class Executor;

/// Reads a flow epoch after epoch, and owns the threads that do so. Use it from one thread at a
/// time. Destroying it stops them as soon as each has finished its current sample.
class Reader {
 public:
  explicit Reader(std::unique_ptr<Executor> executor);
  Reader(Reader&&) noexcept;
  Reader& operator=(Reader&&) noexcept;
  ~Reader();

  /// The next sample or batch. At the end of each epoch it returns nothing, once. An item that
  /// failed throws in its turn, and the next call goes on after it.
  std::optional<Sample> next();

  /// Where a new reader would start to give the same items. After an epoch's last item, that is
  /// the start of the next epoch.
  Position position() const;

 private:
  std::unique_ptr<Executor> executor_;
};

/// Lets a range-based `for` run over one epoch.
class FlowIterator {
 public:
  using value_type = Sample;
  using difference_type = std::ptrdiff_t;

  explicit FlowIterator(std::function<std::optional<Sample>()> next)
      : next_(std::move(next)), current_(next_()) {}

  Sample& operator*() const { return *current_; }    // NOLINT(*-unchecked-optional-access)
  Sample* operator->() const { return &*current_; }  // NOLINT(*-unchecked-optional-access)
  FlowIterator& operator++() {
    current_.reset();  // First, so that its memory can serve the next batch.
    current_ = next_();
    return *this;
  }
  void operator++(int) { ++*this; }
  bool operator==(std::default_sentinel_t /*end*/) const { return !current_; }

 private:
  std::function<std::optional<Sample>()> next_;
  mutable std::optional<Sample> current_;
};

}  // namespace stoker
