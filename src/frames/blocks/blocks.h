#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "data/failure.h"
#include "frames/blocks/bound_inputs.h"

namespace stoker::frames {

/// Neighbouring rows of a frame.
struct Block {
  /// Rows `begin` to `end` of one piece, of which the first is `row` in the block.
  struct Run {
    std::size_t piece;
    std::int64_t begin;
    std::int64_t end;
    std::int64_t row;
  };

  std::int64_t first_row = 0;
  std::int64_t rows = 0;
  /// With all of the frame's columns. They are never joined, so they can be of any type.
  std::vector<Chunk> pieces = {};
  /// The rows that can be read.
  std::vector<Run> runs = {};
  /// Whether each row has outputs. Empty while all have.
  std::vector<bool> present = {};
  /// Of the rows that were bad.
  std::map<std::int64_t, std::string> causes = {};

  void leave_out(std::int64_t row);
};

struct BlockOptions {
  std::optional<std::int64_t> batch_size = {};
  Nulls nulls = Nulls::error;
  /// Whether cells may differ in shape, because rows will not be stacked.
  bool by_row = false;
  /// Whether a bad row is left out with its cause, in place of a DataError.
  bool keeps_causes = false;
};

/// Cuts a frame into blocks, and finds the rows of each that can be read.
class Blocks {
 public:
  Blocks(Frame frame, const Inputs& inputs, const BlockOptions& options);

  const ChunkStream& source() const { return frame_.chunks(); }
  const BoundInputs& inputs() const { return inputs_; }

  /// It has at least one row, though perhaps no run.
  std::optional<Block> next();
  /// The inputs of a block that has runs.
  Batch stacked(const Block& block) const;

  /// Calls `action(row, sample)` for each row of the runs, and names the row in its errors.
  template <typename Action>
  void for_each_row(const Block& block, const Action& action) const {
    for (const Block::Run& run : block.runs) {
      for (std::int64_t at = run.begin, row = run.row; at < run.end; ++at, ++row) {
        at_rows(block.first_row + row, 1,
                [&] { action(row, inputs_.row(block.pieces[run.piece], at)); });
      }
    }
  }

  /// Runs `action`, and names these rows in its errors.
  template <typename Action>
  auto at_rows(std::int64_t first_row, std::int64_t count, const Action& action) const {
    try {
      return action();
    } catch (...) {
      rethrow_at(source().place_of(first_row, count));
    }
  }

 private:
  bool has_more();
  std::int64_t usual_rows() const;
  void find_runs(Block& block, std::size_t piece, std::int64_t first);
  bool accept(Block& block, const Chunk& chunk, std::int64_t at, std::int64_t row);
  bool has_settled_extents(const Chunk& chunk, std::int64_t begin, std::int64_t end);
  [[noreturn]] void throw_other_shape(const Chunk& chunk, std::int64_t at, std::int64_t row) const;

  Frame frame_;
  BoundInputs inputs_;
  BlockOptions options_;
  Chunk chunk_;
  std::int64_t used_of_chunk_ = 0;
  std::int64_t next_row_ = 0;
  bool has_ended_ = false;
  /// Those of the first good row. They hold for the whole frame, so that whether it is accepted
  /// does not depend on where blocks end.
  std::optional<std::vector<Extents>> settled_;
};

}  // namespace stoker::frames
