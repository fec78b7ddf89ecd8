#include <utility>

#include "data/rows.h"
#include "frames/blocks/outputs.h"
#include "frames/blocks/stacking.h"
#include "frames/operations/mapped_frame.h"

namespace stoker::frames {
namespace {

/// Gives a computation's `next`, of `result_for(block)`.
template <typename Function>
auto over_blocks(std::shared_ptr<Blocks> blocks, Function result_for) {
  return [blocks = std::move(blocks), result_for]() -> std::optional<Computed> {
    std::optional<Block> block = blocks->next();
    if (!block) {
      return std::nullopt;
    }
    std::optional<Batch> result;
    if (!block->runs.empty()) {
      result = result_for(*block);
    }
    return Computed{std::move(*block), std::move(result)};
  };
}

Batch as_block(std::span<const Sample> results) {
  Batch block = listed_rows(results);
  count_rows(block, block.count());
  return block;
}

}  // namespace

Computation by_blocks(const std::shared_ptr<Blocks>& blocks, BlockFunction function, bool trim) {
  const auto call = [function = std::move(function), trim](const Batch& inputs) {
    Batch result = function(inputs);
    result.set_count(count_rows(result, trim ? std::nullopt : std::optional(inputs.count())));
    return result;
  };
  const auto result_for = [blocks, call](const Block& block) {
    return blocks->at_rows(block.first_row, block.rows,
                           [&] { return call(blocks->stacked(block)); });
  };
  return {over_blocks(blocks, result_for),
          [blocks, call] { return call(blocks->inputs().made_up(trial_rows, 1)); }};
}

Frame map_blocks(Frame frame, const Inputs& inputs, BlockFunction function,
                 const MapOptions& options) {
  const auto blocks = std::make_shared<Blocks>(std::move(frame), inputs,
                                               BlockOptions{options.batch_size, options.nulls});
  return mapped_frame(blocks, by_blocks(blocks, std::move(function), options.trim), options);
}

Frame map_rows(Frame frame, const Inputs& inputs, RowFunction function, const MapOptions& options) {
  if (options.trim) {
    throw UsageError("map_rows returns one row for each input row, so it does not support trim");
  }
  const auto blocks = std::make_shared<Blocks>(
      std::move(frame), inputs, BlockOptions{options.batch_size, options.nulls, /*by_row=*/true});
  const auto result_for = [blocks, function](const Block& block) {
    std::vector<Sample> results;
    blocks->for_each_row(
        block, [&](std::int64_t /*row*/, const Sample& row) { results.push_back(function(row)); });
    return blocks->at_rows(block.first_row, block.rows, [&] { return as_block(results); });
  };
  const auto trial = [blocks, function = std::move(function)] {
    return as_block(std::vector{function(sample_at(blocks->inputs().made_up(1, 1), 0))});
  };
  return mapped_frame(blocks, {over_blocks(blocks, result_for), trial}, options);
}

}  // namespace stoker::frames
