#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "frames/columns/column.h"

namespace stoker::frames {

/// Makes columns of one type out of a batch's fields.
class CellWriter {
 public:
  /// Cells of one shape become lists of a fixed size, if `may_be_fixed`. Parquet cannot hold nulls
  /// in those, and Spark cannot take them at all.
  CellWriter(const std::string& name, CellType cell, bool may_be_fixed);

  const ColumnType& type() const { return type_; }
  const CellType& cell() const { return cell_; }

  /// `value` is of the cell's type and row-major, and has a row for each entry of `present` that is
  /// true; the others become null. Without entries, all are present. A stacked array is shared
  /// unless it has to be spread out or packed into bits.
  Column write(const Field::Value& value, const std::vector<bool>& present = {}) const;

 private:
  Column write_lists(const std::vector<Array>& stacks, const std::vector<bool>& present) const;

  CellType cell_;
  bool is_fixed_;
  ColumnType type_;
};

/// A column of a type without children, from each value's bytes as Scalars gives them. It may be a
/// string of 32-bit or 64-bit offsets, but no view.
Column write_scalars(const ColumnType& type,
                     const std::vector<std::optional<std::string_view>>& values);

}  // namespace stoker::frames
