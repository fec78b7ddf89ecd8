#pragma once

#include <concepts>
#include <cstdint>
#include <iterator>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "stoker/data/operation.h"
#include "stoker/data/reader.h"
#include "stoker/data/source.h"
#include "stoker/data/stats.h"

namespace stoker {

struct BatchOptions {
  /// Leaves out an epoch's last batch if it is short.
  bool drop_last = false;
};

struct PrefetchOptions {
  /// By default one for each core that the process may use. With 0, the consumer does the work.
  std::optional<int> threads = {};
  /// How many items are prepared ahead, which bounds memory. By default 2 batches, or as many
  /// items as hold four samples for each thread.
  std::optional<int> depth = {};
};

struct SplitOptions {
  std::uint64_t seed = 0;
};

struct Plan;
class Epoch;

/// A chain of stages over a source. Each stage call returns a new flow and leaves this one as it
/// is. What a flow gives is a function of its seed and the epoch, never of its threads or ranks.
///
/// A flow is a cheap handle. Its copies share the position of plain iteration and the statistics.
class DataFlow {
 public:
  explicit DataFlow(std::shared_ptr<const Source> source);

  /// Sets the seed of all random stages, wherever in the chain it is called. The default is 0.
  [[nodiscard]] DataFlow seed(std::uint64_t seed) const;

  /// Visits the whole set in a new random order each epoch.
  [[nodiscard]] DataFlow shuffle() const;

  /// Applies operations, or functions `Sample(Sample)` and `Sample(Sample, Random&)`, in order:
  /// to each sample, or after `batch` to each batch.
  template <typename... Operations>
  [[nodiscard]] DataFlow map(Operations... operations) const {
    return map_all({to_operation(std::move(operations))...});
  }
  [[nodiscard]] DataFlow map_all(const std::vector<OperationPointer>& operations) const;

  /// Stacks `size` samples. That is the global batch, of which each rank gets a slice.
  [[nodiscard]] DataFlow batch(std::int64_t size, const BatchOptions& options = {}) const;

  /// Keeps this rank's slice of each batch, or without `batch` every `size`th sample. Nothing is
  /// padded or repeated. It acts last, wherever in the chain it is called.
  [[nodiscard]] DataFlow shard(int rank, int size) const;

  [[nodiscard]] DataFlow prefetch(const PrefetchOptions& options) const;

  /// Holds out a random `share` of the samples, the same in every epoch and whatever the flow's
  /// seed. Returns the rest first and the held-out part second.
  [[nodiscard]] std::pair<DataFlow, DataFlow> split(double share,
                                                    const SplitOptions& options = {}) const;

  /// Makes label `n` mean `classes[n]`. A source with class names is renumbered by name, and one
  /// of its classes that is not among these is an error. A source without them takes these.
  [[nodiscard]] DataFlow with_classes(const std::vector<std::string>& classes) const;

  /// The items in an epoch: batches if the flow is batched, and otherwise samples.
  std::int64_t size() const;
  /// The samples in an epoch, on all ranks together.
  std::int64_t sample_count() const;
  std::vector<std::string> classes() const;

  /// The stages that decide what the flow gives: "seed(1).shuffle().batch(64)".
  std::string describe() const;
  FlowStats stats() const;

  /// One epoch, as a range. Looking at it changes nothing.
  Epoch epoch(std::int64_t epoch) const;
  /// Starts reading anywhere, at no cost for what is skipped. It changes nothing either.
  Reader read(const ReadOptions& options = {}) const;

  /// Plain iteration: each new loop is the next epoch, whether or not the last one was finished.
  FlowIterator begin() const;
  static std::default_sentinel_t end() { return {}; }

  /// The position of plain iteration, as JSON text.
  std::string state_dict() const;
  /// Makes the next loop go on from a saved position. Throws UsageError if the state was saved by
  /// a flow with another order.
  void load_state_dict(const std::string& state);

  /// For Stoker's other parts.
  const Plan& plan() const;

 private:
  struct Shared;

  explicit DataFlow(Plan plan);

  template <typename T>
  static OperationPointer to_operation(T value) {
    if constexpr (std::derived_from<T, Operation>) {
      return std::make_shared<const T>(std::move(value));
    } else if constexpr (std::convertible_to<T, OperationPointer>) {
      return value;
    } else {
      return make_operation(std::move(value));
    }
  }

  std::shared_ptr<Shared> shared_;
};

/// One epoch of a flow. Every loop over it gives the same items.
class Epoch {
 public:
  Epoch(DataFlow flow, std::int64_t epoch) : flow_(std::move(flow)), epoch_(epoch) {}

  std::int64_t size() const { return flow_.size(); }
  FlowIterator begin() const;
  static std::default_sentinel_t end() { return {}; }

 private:
  DataFlow flow_;
  std::int64_t epoch_;
};

/// A flow over samples in memory.
DataFlow from_items(std::vector<Sample> samples);

/// A flow over arrays of equal length: sample `i` holds row `i` of each field of `columns`.
/// The arrays are shared, and must not change while the flow is in use.
DataFlow from_items(Batch columns);

}  // namespace stoker
