#pragma once

#include <set>
#include <string>
#include <utility>
#include <vector>

#include "formats/columns/column_cells.h"
#include "formats/columns/column_roles.h"

namespace stoker {

/// Gathers a table's column of classes, over the rows of all its splits, and numbers them.
class TableLabels {
 public:
  /// Whether there is such a column. Fractions are for regression, but in a plain list slips.
  static bool are_classes(const Table& table, const ColumnRoles& roles, const OpenOptions& options);

  /// It refers to its arguments.
  TableLabels(const Table& table, const ColumnRoles& roles, const OpenOptions& options)
      : table_(table), roles_(roles), options_(options) {}

  void add(const Table::Row& row, const Cells& cells);
  /// Adds the classes in another split's table, if that has the column.
  void add_classes_of(const Table& other);

  /// For each row that was added, the number of its cell in the codes.
  const std::vector<std::uint32_t>& cells_of_rows() const { return cells_.of_rows; }
  LabelCodes code() const;
  /// For labels that are numbers: from the column beside them, if each number has one name there
  /// and each name one number.
  std::vector<std::string> names_of_numbers(const LabelCodes& codes) const;

 private:
  const Table::Column& column() const { return table_.columns[roles_.label[0]]; }

  const Table& table_;
  const ColumnRoles& roles_;
  const OpenOptions& options_;
  ColumnCells cells_;
  /// The cells, each with the names that stand beside it.
  std::set<std::pair<std::uint32_t, std::string>> named_cells_;
};

}  // namespace stoker
