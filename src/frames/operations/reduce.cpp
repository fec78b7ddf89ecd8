#include <utility>

#include "frames/blocks/blocks.h"
#include "frames/operations/reduction.h"

namespace stoker::frames {
namespace {

std::optional<Sample> reduce_all(Blocks& blocks, Reduction& reduction) {
  Partials partials;
  while (const std::optional<Block> block = blocks.next()) {
    if (!block->runs.empty()) {
      blocks.at_rows(block->first_row, block->rows,
                     [&] { partials.add(reduction.apply(blocks.stacked(*block)), reduction); });
    }
  }
  try {
    return partials.total(reduction);
  } catch (...) {
    rethrow_at("combining the results");
  }
}

}  // namespace

std::optional<Sample> reduce_part_by_blocks(Frame frame, const Inputs& inputs,
                                            const BlockFunction& function,
                                            const ReduceOptions& options) {
  Blocks blocks(std::move(frame), inputs, {options.batch_size, options.nulls});
  Reduction reduction(function, blocks.inputs());
  return reduce_all(blocks, reduction);
}

Sample reduce_blocks(Frame frame, const Inputs& inputs, const BlockFunction& function,
                     const ReduceOptions& options) {
  Blocks blocks(std::move(frame), inputs, {options.batch_size, options.nulls});
  Reduction reduction(function, blocks.inputs());
  if (std::optional<Sample> total = reduce_all(blocks, reduction)) {
    return std::move(*total);
  }
  try {
    return reduction.apply(blocks.inputs().made_up(0, 0));
  } catch (...) {
    rethrow_at("the frame has no rows");
  }
}

std::optional<Sample> reduce_part_by_rows(Frame frame, const Inputs& inputs,
                                          const PairFunction& function,
                                          const ReduceOptions& options) {
  Blocks blocks(std::move(frame), inputs, {options.batch_size, options.nulls, /*by_row=*/true});
  if (inputs.empty()) {
    throw UsageError("a reduction must read a column");
  }
  const auto combine = [&](const Sample& left, const Sample& right) {
    return with_fields_of(function(left, right), right);
  };
  std::optional<Sample> total;
  const auto add = [&](std::int64_t /*row*/, const Sample& row) {
    if (!total) {
      check_associative(row, [&](const std::vector<Sample>& rows) {
        return std::pair(combine(combine(rows[0], rows[1]), rows[2]),
                         combine(rows[0], combine(rows[1], rows[2])));
      });
    }
    total = total ? combine(*total, row) : row.copy();
  };
  while (const std::optional<Block> block = blocks.next()) {
    blocks.for_each_row(*block, add);
  }
  return total;
}

Sample reduce_rows(Frame frame, const Inputs& inputs, const PairFunction& function,
                   const ReduceOptions& options) {
  std::optional<Sample> total = reduce_part_by_rows(std::move(frame), inputs, function, options);
  if (!total) {
    throw DataError("the frame has no rows, so reduce_rows has no result");
  }
  return std::move(*total);
}

}  // namespace stoker::frames
