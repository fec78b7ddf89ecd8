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
  std::shared_ptr<const Source> source;
  std::uint64_t seed = 0;
  bool shuffled = false;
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

  /// The positions that all ranks together take in the step that starts at `sample`: a global
  /// batch, or one sample a rank. Nothing if the epoch is over for this rank.
  std::optional<Span> step_at(std::int64_t sample) const;
  /// This rank's part of a step.
  Span slice_of(const Span& step) const;

  /// Throws UsageError for a position outside the flow.
  void check(const Position& position) const;

  std::int64_t item_count() const;
  std::int64_t sample_count() const;

  int thread_count() const;
  int depth() const;

  /// The stages that decide the order of samples, and all that decide the items.
  std::string describe_order() const;
  std::string describe() const;
};

}  // namespace stoker
