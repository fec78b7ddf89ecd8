#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "frames/columns/cell_reader.h"
#include "stoker/frames/operations.h"

namespace stoker::frames {

/// The columns that a function reads, found in a frame's schema. Thread-safe.
class BoundInputs {
 public:
  struct Bound {
    Input input;
    std::size_t index;
    CellReader reader;
  };

  /// Why a row cannot be read, whatever the others are like.
  struct Fault {
    /// "column 'x' holds a null"
    std::string cause;
    bool is_null = false;
  };

  /// Throws UsageError for a column that is missing or cannot be read.
  BoundInputs(const ChunkStream& source, const Inputs& inputs);
  /// One of them by itself.
  explicit BoundInputs(const Bound& one) : bound_{one} {}

  const std::vector<Bound>& all() const { return bound_; }

  /// The stored extents of each input, if the rows agree in them and have no fault.
  std::optional<std::vector<Extents>> common_extents(const Chunk& chunk, std::int64_t begin,
                                                     std::int64_t end) const;
  std::optional<Fault> fault_in(const Chunk& chunk, std::int64_t row) const;

  /// Of rows that have common extents.
  Batch block(const Chunk& chunk, std::int64_t begin, std::int64_t end) const;
  Sample row(const Chunk& chunk, std::int64_t row) const;
  /// From a look at a few rows.
  std::int64_t bytes_a_row(const Chunk& chunk) const;

  bool are_shapes_known() const;
  /// A block of ones, with `extent` in place of those that are unknown.
  Batch made_up(std::int64_t rows, std::int64_t extent) const;

 private:
  std::vector<Bound> bound_;
};

/// Each column under its own name.
Inputs all_columns(const ChunkStream& source);

}  // namespace stoker::frames
