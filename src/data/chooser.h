#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "data/plan.h"

namespace stoker {

/// A sample that a stream has given, and how many it gave before.
struct Streamed {
  std::int64_t index = 0;
  Sample sample;
};

/// The samples of one item, chosen but not yet loaded.
struct Choice {
  /// The position of the first row, and the flow's position once the item is handed over.
  Position start;
  Position after;
  std::int64_t rows = 0;
  /// The order of a source that is shuffled, or the rows that a stream has given.
  std::optional<Permutation> order = {};
  std::vector<Streamed> streamed = {};

  /// A row's index in the source or stream.
  std::int64_t index_of(std::int64_t row) const;
};

/// Decides which samples make each of this rank's items, epoch after epoch. One thread uses it.
class Chooser {
 public:
  virtual ~Chooser() = default;

  /// The next item, or nothing, once, at the end of each epoch. After it throws it is of no use.
  virtual std::optional<Choice> next() = 0;
};

/// `plan` and `cancelled` must outlive the result.
std::unique_ptr<Chooser> make_chooser(const Plan& plan, const Position& start,
                                      const std::atomic<bool>& cancelled);

}  // namespace stoker
