#include <algorithm>
#include <numeric>
#include <utility>

#include "base/lists.h"
#include "base/threads/host.h"
#include "frames/blocks/blocks.h"
#include "frames/blocks/outputs.h"
#include "frames/blocks/stacking.h"
#include "frames/operations/keys.h"
#include "frames/operations/mapped_frame.h"
#include "frames/operations/reduction.h"

namespace stoker::frames {
namespace {

// The more rows are gathered, the fewer calls each group takes.
constexpr std::int64_t usual_window_bytes = 32 << 20;
constexpr std::int64_t groups_in_a_chunk = 1 << 14;

/// The block with each row moved to its entry of `places`.
Batch scattered(Batch block, const std::vector<std::int64_t>& places) {
  for (Field& field : block.fields()) {
    if (auto* strings = std::get_if<std::vector<std::string>>(&field.value)) {
      std::vector<std::string> moved(places.size());
      for (std::size_t row = 0; row < places.size(); ++row) {
        moved[places[row]] = std::move((*strings)[row]);
      }
      *strings = std::move(moved);
      continue;
    }
    const auto& array = std::get<Array>(field.value);
    const Array moved(array.type());
    const std::size_t width = array.bytes().size() / places.size();
    for (std::size_t row = 0; row < places.size(); ++row) {
      std::copy_n(array.data() + row * width, width, moved.data() + places[row] * width);
    }
    field.value = moved;
  }
  return block;
}

class Aggregation {
 public:
  Aggregation(Frame frame, const std::vector<std::string>& by, const Inputs& inputs,
              const BlockFunction& function, const AggregateOptions& options)
      : blocks_(std::move(frame), inputs, {options.batch_size, options.nulls}),
        keys_(blocks_.source(), by),
        reduction_(function, blocks_.inputs()),
        outputs_(options.outputs, blocks_.source(), /*may_be_null=*/false),
        window_limit_(options.batch_size ? 0 : usual_window_bytes) {}

  Frame run() {
    while (const std::optional<Block> block = blocks_.next()) {
      gather(*block);
      if (window_bytes_ > window_limit_) {
        reduce_window();
      }
    }
    reduce_window();
    std::vector<Chunk> chunks;
    for (std::int64_t begin = 0; begin < keys_.count(); begin += groups_in_a_chunk) {
      chunks.push_back(finish(begin, std::min(begin + groups_in_a_chunk, keys_.count())));
    }
    if (!outputs_.are_known()) {
      const BoundInputs& inputs = blocks_.inputs();
      const auto trial = [&] {
        return stacked_rows(std::vector{reduction_.apply(inputs.made_up(trial_rows, 1))});
      };
      outputs_.learn_from_trial(trial, inputs.are_shapes_known());
    }
    std::vector<ColumnType> schema = keys_.schema();
    append_all(schema, outputs_.schema());
    return Frame(ChunkStream{std::move(schema), pass_over(std::move(chunks))});
  }

 private:
  void gather(const Block& block) {
    if (block.runs.empty()) {
      return;
    }
    for (const Block::Run& run : block.runs) {
      for (std::int64_t row = run.begin; row < run.end; ++row) {
        groups_.push_back(keys_.group_of(block.pieces[run.piece], row));
      }
    }
    // A copy, since a view would keep all of the batch's other columns.
    const Batch& rows = window_.emplace_back(blocks_.stacked(block).copy());
    window_bytes_ += rows.count() * (blocks_.inputs().bytes_a_row(block.pieces[0]) + 8);
  }

  void reduce_window() {
    if (window_.empty()) {
      return;
    }
    std::vector<std::int64_t> ends(keys_.count());
    for (const std::int64_t group : groups_) {
      ++ends[group];
    }
    std::exclusive_scan(ends.begin(), ends.end(), ends.begin(), std::int64_t{0});
    for (std::int64_t& group_then_place : groups_) {
      group_then_place = ends[group_then_place]++;
    }
    const Batch sorted =
        scattered(joined_blocks(std::exchange(window_, {})), std::exchange(groups_, {}));
    window_bytes_ = 0;
    partials_.resize(keys_.count());
    for (std::int64_t group = 0, begin = 0; group < keys_.count(); begin = ends[group++]) {
      if (begin < ends[group]) {
        in_group(group, [&] {
          partials_[group].add(reduction_.apply(part_of(sorted, begin, ends[group])), reduction_);
        });
      }
    }
  }

  Chunk finish(std::int64_t begin, std::int64_t end) {
    std::vector<Sample> totals;
    for (std::int64_t group = begin; group < end; ++group) {
      in_group(group, [&] {
        totals.push_back(std::exchange(partials_[group], {}).total(reduction_).value_or(Sample()));
      });
    }
    const Batch result = stacked_rows(totals);
    if (!outputs_.are_known()) {
      outputs_.learn(result);
    }
    Chunk chunk{end - begin, keys_.write(begin, end)};
    std::ranges::move(outputs_.write(result), std::back_inserter(chunk.columns));
    return chunk;
  }

  template <typename Action>
  void in_group(std::int64_t group, const Action& action) const {
    check_interrupt();
    try {
      action();
    } catch (...) {
      rethrow_at("the group with " + keys_.describe(group));
    }
  }

  Blocks blocks_;
  Keys keys_;
  Reduction reduction_;
  Outputs outputs_;
  std::vector<Partials> partials_;
  /// Rows that have not been reduced yet, and the group of each.
  std::vector<Batch> window_;
  std::vector<std::int64_t> groups_;
  std::int64_t window_bytes_ = 0;
  std::int64_t window_limit_;
};

}  // namespace

Frame aggregate(Frame frame, const std::vector<std::string>& by, const Inputs& inputs,
                const BlockFunction& function, const AggregateOptions& options) {
  if (by.empty()) {
    throw UsageError(
        "aggregate needs a key column to group by; to reduce the whole frame, use reduce_blocks");
  }
  for (const Input& input : inputs) {
    if (contains(by, input.name)) {
      throw UsageError("the name '", input.name, "' is taken by a key; give the input another");
    }
  }
  return Aggregation(std::move(frame), by, inputs, function, options).run();
}

}  // namespace stoker::frames
