#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "stoker/data/data_flow.h"

namespace stoker {

/// A run of positions within an epoch.
struct Span {
  std::int64_t begin = 0;
  std::int64_t end = 0;

  std::int64_t size() const { return end - begin; }
};

/// All that a flow's stage calls have asked for.
struct Plan {
  /// One of these two is set.
  std::shared_ptr<const Source> source = {};
  std::shared_ptr<const Stream> stream = {};
  std::uint64_t seed = 0;
  bool shuffled = false;
  ShuffleOptions shuffle = {};
  std::vector<OperationPointer> sample_operations = {};
  /// 0 if the flow is not batched.
  std::int64_t batch_size = 0;
  BatchOptions batch = {};
  std::vector<OperationPointer> batch_operations = {};
  bool sharded = false;
  int rank = 0;
  int rank_count = 1;
  PrefetchOptions prefetch = {};

  bool batched() const { return batch_size > 0; }

  std::optional<std::int64_t> source_size() const;
  /// Names sample `index` of the source or stream.
  std::string place(std::int64_t index) const;
  std::vector<const Stage*> stages() const;

  /// A step is what all ranks take together: a global batch, or one sample a rank. These are its
  /// full size, and the fewest samples that still make one for this rank.
  std::int64_t step_size() const { return batched() ? batch_size : rank_count; }
  std::int64_t least_step_size() const;
  /// The step that starts at `sample` of an epoch that ends at `end`, unless it is over by then.
  std::optional<Span> step_at(std::int64_t sample, std::int64_t end) const;
  /// This rank's part of a step.
  Span slice_of(const Span& step) const;

  /// Throws UsageError for a position outside the flow.
  void check(const Position& position) const;

  /// These throw UsageError for a stream of unknown size.
  std::int64_t item_count() const;
  std::int64_t sample_count() const;

  int thread_count() const;
  int depth() const;

  /// "60000 samples" or "a stream".
  std::string describe_size() const;
  /// The stages that decide the order of samples, and all that decide the items.
  std::string describe_order() const;
  std::string describe() const;
};

}  // namespace stoker
