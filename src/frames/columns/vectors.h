#pragma once

#include <cstdint>
#include <optional>

#include "frames/columns/column.h"

namespace stoker::frames {

/// The children of the struct in which Spark sends a vector.
enum VectorPart : std::uint8_t { vector_type, vector_size, vector_indices, vector_values };

bool is_spark_vector(const ColumnType& type);

/// A column of them, each sparse or dense by itself. Rows count from the start of the children.
class SparkVectors {
 public:
  explicit SparkVectors(const Column& column) : parts_(column.children) {}

  bool is_dense(std::int64_t row) const;
  /// Nothing if a part is null, or an index is out of order or beyond the size.
  std::optional<std::int64_t> size(std::int64_t row) const;
  /// As many rows as `type` has, of float64. Each must have the size of one of those.
  Array dense(std::int64_t first_row, const ArrayType& type) const;

 private:
  struct Range {
    std::int64_t begin;
    std::int64_t end;
  };

  Range range_of(VectorPart part, std::int64_t row) const;
  bool has_null(VectorPart part, std::int64_t row) const;

  const std::vector<Column>& parts_;
};

}  // namespace stoker::frames
