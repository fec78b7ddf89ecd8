#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "data/plan/selection.h"
#include "data/plan/sequence.h"
#include "data/tokens/tokenizer_mark.h"
#include "stoker/data/data_flow.h"

namespace stoker {

/// A run of positions within an epoch.
struct Span {
  std::int64_t begin = 0;
  std::int64_t end = 0;

  std::int64_t size() const { return end - begin; }
};

struct Buckets;
class Supplier;

/// A source, or a stream of known size, that a stage has made another stream of.
struct StreamInput {
  /// As `Plan::describe_size` gave it.
  std::string size;
  /// Null for a stream.
  SourcePointer source;
};

/// All that a flow's stage calls have asked for. Stages that choose samples commute with those that
/// change them, so they become part of the source or stream, and the operations stay outside, where
/// each rank runs them on its own samples alone.
struct Plan {
  /// One of these two is set.
  SourcePointer source = {};
  std::optional<Sequence> stream = {};
  /// The stages that have become part of it, as text, and their number.
  std::string history = {};
  int selections = 0;
  /// Which sample has an index depends on the seed or the epoch.
  bool reorders = false;
  /// It runs operations of its own, so its samples are not the stored ones.
  bool is_mapped = false;
  /// The source is so long that it stands for one without end.
  bool is_endless = false;
  /// Samples may be dropped once they are loaded.
  bool may_drop = false;
  /// And that as a rule, by a filter, so positions do not count samples even roughly.
  bool filters_late = false;
  /// Positions that were left empty on purpose, to fill up the last batch of each bucket.
  std::int64_t known_holes = 0;
  /// Such holes may end any batch, and ranks divide only what comes before them.
  bool trims_batches = false;
  /// Its samples are rows of so many tokens from `pack_sequences`. 0 if they are not.
  std::int64_t row_length = 0;
  sequences::TokenizerMark tokenizer = {};

  /// Those within its stream, and whether its saved positions name them. They do after the stages
  /// for tokens and `flat_map`. A resumed run compares them in any case.
  std::vector<StreamInput> inputs = {};
  bool compares_inputs = false;

  /// The field whose values the classes name, which `rename` can change.
  std::string label_field = "label";

  std::uint64_t seed = 0;
  /// These two wait until a stage depends on the order, so that others, such as split, see the
  /// source as it is.
  std::optional<ShuffleOptions> shuffle = {};
  std::shared_ptr<const Buckets> buckets = {};

  std::vector<OperationPointer> sample_operations = {};
  std::optional<SkipBadOptions> skip_bad = {};
  /// 0 if the flow is not batched.
  std::int64_t batch_size = 0;
  BatchOptions batch = {};
  std::vector<OperationPointer> batch_operations = {};
  bool sharded = false;
  int rank = 0;
  int rank_count = 1;
  bool is_rank_local = false;
  PrefetchOptions prefetch = {};
  /// What its stages need to stay alive, but do not hold themselves.
  std::shared_ptr<void> owner = {};
  /// Set if its items are made elsewhere.
  std::shared_ptr<const Supplier> supplier = {};

  static const Plan& of(const DataFlow& flow) { return flow.plan(); }
  DataFlow flow() const { return DataFlow(*this); }

  bool batched() const { return batch_size > 0; }

  /// The positions in an epoch, if they are known and finite.
  std::optional<std::int64_t> source_size() const;
  std::vector<std::string> classes() const;
  std::vector<const Stage*> stages() const;
  /// That of all its stages and its stream together.
  Affinity affinity() const;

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
  /// Throws UsageError, naming `stage`, if it is too late for one that chooses samples.
  void check_can_choose(std::string_view stage) const;

  /// These throw UsageError if the number cannot be known.
  std::int64_t item_count() const;
  std::int64_t sample_count() const;

  int thread_count() const;
  int depth() const;

  /// "60000 samples" or "a stream".
  std::string describe_size() const;
  /// The stages that decide the order of samples, and all that decide the items.
  std::string describe_order() const;
  std::string describe() const;

  /// Notes that `stage`, given as text, has become part of the source or stream.
  void record(const std::string& stage);
};

/// Makes a waiting shuffle part of the source or stream, for a stage that chooses from its order.
Plan with_order_settled(Plan plan);
/// The same for a plan that is complete, whose shuffle alone may have lanes.
Plan with_final_order(Plan plan);
/// Throws UsageError if a shuffle with lanes is waiting.
void check_no_lanes(const Plan& plan);

/// Orders a batched plan's samples so that each batch is of one bucket. Holes fill up the last
/// batch of each, which keeps every step the same length for positions and ranks.
Plan with_buckets_settled(Plan plan);

}  // namespace stoker
