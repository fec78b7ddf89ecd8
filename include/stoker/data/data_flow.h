#pragma once

#include <concepts>
#include <cstdint>
#include <functional>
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
#include "stoker/data/stream.h"

namespace stoker {

struct ShuffleOptions {
  /// How many samples of a stream are held to draw from. Other sources are shuffled as a whole.
  std::int64_t buffer = 1000;
};

struct BatchOptions {
  /// Leaves out an epoch's last batch if it is short.
  bool drop_last = false;
  /// Makes each batch, in place of stacking the samples. See `make_collator`.
  std::shared_ptr<const Collator> collate = {};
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
class Iteration;
class Pipeline;

/// A chain of stages over a source. Each stage call returns a new flow and leaves this one as it
/// is. What a flow gives is a function of its seed and the epoch, never of its threads or ranks.
///
/// A flow is a cheap handle. Its copies share the position of plain iteration and the statistics.
class DataFlow {
 public:
  explicit DataFlow(std::shared_ptr<const Source> source);
  explicit DataFlow(std::shared_ptr<const Stream> stream);

  /// Sets the seed of all random stages, wherever in the chain it is called. The default is 0.
  [[nodiscard]] DataFlow seed(std::uint64_t seed) const;

  /// Visits the whole set in a new random order each epoch.
  [[nodiscard]] DataFlow shuffle(const ShuffleOptions& options = {}) const;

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

  /// The items in an epoch: batches if the flow is batched, and otherwise samples. Throws
  /// UsageError unless `has_size()`, which is false only for a stream that was given no size.
  std::int64_t size() const;
  bool has_size() const;
  /// The samples in an epoch, on all ranks together.
  std::int64_t sample_count() const;
  std::vector<std::string> classes() const;

  /// The stages that decide what the flow gives: "seed(1).shuffle().batch(64)".
  std::string describe() const;
  FlowStats stats() const;

  /// One epoch, as a range. Looking at it changes nothing.
  Epoch epoch(std::int64_t epoch) const;
  /// Starts reading anywhere, at no cost for what is skipped, except that a stream is replayed
  /// from its epoch's start. It changes nothing either.
  Reader read(const ReadOptions& options = {}) const;

  /// Plain iteration: each new loop is the next epoch, whether or not the last one was finished.
  std::unique_ptr<Cursor> loop() const;
  FlowIterator begin() const { return FlowIterator(loop()); }
  static std::default_sentinel_t end() { return {}; }

  /// The position of plain iteration, as JSON text.
  std::string state_dict() const;
  /// Makes the next loop go on from a saved position. Throws UsageError if the state was saved by
  /// a flow with another order.
  void load_state_dict(const std::string& state);

  /// For Stoker's other parts.
  const Plan& plan() const;

 private:
  friend class Epoch;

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

  std::shared_ptr<Pipeline> pipeline_;
  std::shared_ptr<Iteration> iteration_;
};

/// One epoch of a flow. Every loop over it gives the same items.
class Epoch {
 public:
  Epoch(DataFlow flow, std::int64_t epoch) : flow_(std::move(flow)), epoch_(epoch) {}

  std::int64_t size() const { return flow_.size(); }
  std::unique_ptr<Cursor> loop() const;
  FlowIterator begin() const { return FlowIterator(loop()); }
  static std::default_sentinel_t end() { return {}; }

 private:
  DataFlow flow_;
  std::int64_t epoch_;
};

struct ItemsOptions {
  /// The name of each value of the field "label".
  std::vector<std::string> classes = {};
};

/// A flow over samples in memory.
DataFlow from_items(std::vector<Sample> samples, const ItemsOptions& options = {});

/// A flow over arrays of equal length: sample `i` holds row `i` of each field of `columns`.
/// The arrays are shared, and must not change while the flow is in use.
DataFlow from_items(Batch columns, const ItemsOptions& options = {});

using PassFactory = std::function<Pass(std::int64_t epoch, Random random)>;

struct IterableOptions {
  /// See Stream.
  std::optional<std::int64_t> size = {};
  std::vector<std::string> classes = {};
};

/// A flow over a stream. `factory` gives one pass, and may be called before the last has been used.
DataFlow from_iterable(PassFactory factory, const IterableOptions& options = {});

}  // namespace stoker
