#include "frames/blocks/blocks.h"

#include <algorithm>
#include <utility>

#include "base/checks.h"
#include "base/lists.h"
#include "base/threads/host.h"
#include "frames/blocks/stacking.h"

namespace stoker::frames {
namespace {

// Large enough to hide the cost of a call, and for results to get the kernel's huge pages.
constexpr std::int64_t usual_block_bytes = 16 << 20;
constexpr std::int64_t most_stacked_rows = 1 << 21;
// Each has a result of its own until the block is written.
constexpr std::int64_t most_single_rows = 4096;

}  // namespace

void Block::leave_out(std::int64_t row) {
  present.resize(rows, true);
  present[row] = false;
}

Blocks::Blocks(Frame frame, const Inputs& inputs, const BlockOptions& options)
    : frame_(std::move(frame)), inputs_(frame_.chunks(), inputs), options_(options) {
  check_at_least("batch_size", options.batch_size.value_or(1), 1);
}

bool Blocks::has_more() {
  while (!has_ended_ && used_of_chunk_ == chunk_.rows) {
    chunk_ = {};  // First, so that its memory can serve the next.
    used_of_chunk_ = 0;
    std::optional<Chunk> next = source().next();
    has_ended_ = !next;
    chunk_ = std::move(next).value_or(Chunk());
  }
  return !has_ended_;
}

std::int64_t Blocks::usual_rows() const {
  const std::int64_t most =
      std::clamp<std::int64_t>(usual_block_bytes / inputs_.bytes_a_row(chunk_), 1,
                               options_.by_row ? most_single_rows : most_stacked_rows);
  // In equal parts, so that no small one is left over.
  const std::int64_t left = chunk_.rows - used_of_chunk_;
  return left / ((left - 1) / most + 1);
}

std::optional<Block> Blocks::next() {
  check_interrupt();
  if (!has_more()) {
    return std::nullopt;
  }
  Block block{next_row_};
  const std::int64_t wanted = options_.batch_size ? *options_.batch_size : usual_rows();
  while (block.rows < wanted && has_more()) {
    const std::int64_t rows = std::min(wanted - block.rows, chunk_.rows - used_of_chunk_);
    block.pieces.push_back(chunk_.slice(used_of_chunk_, used_of_chunk_ + rows));
    used_of_chunk_ += rows;
    block.rows += rows;
  }
  next_row_ += block.rows;
  std::int64_t first = 0;
  for (std::size_t piece = 0; piece < block.pieces.size(); ++piece) {
    find_runs(block, piece, first);
    first += block.pieces[piece].rows;
  }
  return block;
}

void Blocks::find_runs(Block& block, std::size_t piece, std::int64_t first) {
  const Chunk& chunk = block.pieces[piece];
  if (has_settled_extents(chunk, 0, chunk.rows)) {
    block.runs.push_back({piece, 0, chunk.rows, first});
    return;
  }
  bool continues = false;
  for (std::int64_t at = 0; at < chunk.rows; ++at) {
    const bool is_good = accept(block, chunk, at, first + at);
    if (is_good && continues) {
      ++block.runs.back().end;
    } else if (is_good) {
      block.runs.push_back({piece, at, at + 1, first + at});
    }
    continues = is_good;
  }
}

bool Blocks::has_settled_extents(const Chunk& chunk, std::int64_t begin, std::int64_t end) {
  const std::optional<std::vector<Extents>> extents = inputs_.common_extents(chunk, begin, end);
  if (!settled_) {
    settled_ = extents;
  }
  return extents && (options_.by_row || extents == settled_);
}

bool Blocks::accept(Block& block, const Chunk& chunk, std::int64_t at, std::int64_t row) {
  if (has_settled_extents(chunk, at, at + 1)) {
    return true;
  }
  const std::optional<BoundInputs::Fault> fault = inputs_.fault_in(chunk, at);
  if (!fault) {
    throw_other_shape(chunk, at, block.first_row + row);
  }
  if (!fault->is_null || options_.nulls == Nulls::error) {
    if (!options_.keeps_causes) {
      throw DataError(fault->cause, " in ", source().place_of(block.first_row + row),
                      fault->is_null ? "; fill it in, or set nulls to 'skip'" : "");
    }
    block.causes[row] = fault->cause;
  }
  block.leave_out(row);
  return false;
}

// Not even with `keeps_causes` is this a bad row, since the first may have been the odd one.
void Blocks::throw_other_shape(const Chunk& chunk, std::int64_t at, std::int64_t row) const {
  const std::vector<Extents> own =
      inputs_.common_extents(chunk, at, at + 1).value_or(std::vector<Extents>());
  const std::vector<Extents> settled = settled_.value_or(own);
  const std::size_t input = std::ranges::mismatch(own, settled).in1 - own.begin();
  throw DataError("column '", inputs_.all().at(input).input.column, "' has a cell of shape ",
                  describe_extents(own[input]), " in ", source().place_of(row), ", but of ",
                  describe_extents(settled[input]), " before it; cells that differ in shape work ",
                  "with map_rows and reduce_rows");
}

Batch Blocks::stacked(const Block& block) const {
  return joined_blocks(list_of(block.runs, [&](const Block::Run& run) {
    return inputs_.block(block.pieces[run.piece], run.begin, run.end);
  }));
}

}  // namespace stoker::frames
