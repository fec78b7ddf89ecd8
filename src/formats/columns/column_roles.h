#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "formats/columns/file_columns.h"

namespace stoker {

/// Where one field of a table's samples comes from.
struct FieldRole {
  enum Origin : std::uint8_t { cell, file, mask, label };

  std::string name;
  Origin origin = cell;
  std::size_t column = 0;
  /// Of a file or a mask.
  FileColumn files = {};

  bool reads_files() const { return origin == file || origin == mask; }
};

/// What a table's columns mean.
struct ColumnRoles {
  std::vector<FieldRole> fields = {};
  /// One column, or several of which each is a class. Empty if no field is the label.
  std::vector<std::size_t> label = {};
  /// Whether the user has named it.
  bool is_label_chosen = false;
  /// Beside a label of numbers, a column that may have their names.
  std::optional<std::size_t> class_names = {};
  /// Whether that column could as well be the label, unless the two agree.
  bool are_names_a_rival = false;
};

/// The place of the column that the user names or numbers. Case and punctuation count only if they
/// tell two columns apart. Throws UsageError, which lists the columns.
std::size_t find_column(const std::vector<std::string>& names, const Columns::Column& wanted);

/// Columns are fields under their own names, except those of the samples' files and of the label.
/// In a table without a header, the option 'fields' may give the columns their names.
ColumnRoles find_roles(Table& table, const OpenOptions& options, NamedFiles& files);

}  // namespace stoker
