#pragma once

// Delimited text as rows of cells.

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "io/file.h"

namespace stoker {

using Cells = std::vector<std::string>;

struct Dialect {
  /// With ' ', any run of spaces and tabs is one.
  char delimiter = ',';
  /// False for the TSV in which a quotation mark is a letter like any other.
  bool has_quotes = true;
  /// With ' ': whether the words before the last are one path, as in "my photo.png 7".
  bool joins_path = false;
};

/// A row, which has several lines if a quoted cell does.
struct TextRow {
  Cells cells = {};
  /// That of its first line, from 1.
  std::int64_t line = 0;
  std::uint64_t offset = 0;
  std::uint64_t size = 0;
  /// Whether a blank row lies right above it.
  bool follows_gap = false;
  /// Whether it starts with "# ".
  bool is_remark = false;
};

/// Visits the rows that have a filled cell, while `visit` returns true. The file is UTF-8. Errors
/// name the line, and those of `visit` too.
void for_each_text_row(const File& file, const Dialect& dialect,
                       const std::function<bool(const TextRow&)>& visit);

/// The cells of a row that was visited so.
Cells split_row(std::string_view text, const Dialect& dialect);

/// How many there are without the empty ones at the end.
std::size_t filled_size(const Cells& cells);

/// Quoted, and with an apostrophe before what a spreadsheet would take for a formula.
std::string csv_cell(std::string_view text);

}  // namespace stoker
