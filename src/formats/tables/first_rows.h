#pragma once

#include <cstdint>
#include <vector>

#include "formats/tables/cells.h"

namespace stoker {

/// So many rows may stand above a table.
inline constexpr std::size_t max_title_rows = 50;

/// What a cell, or most of a column, is at a glance.
enum class Look : std::uint8_t { missing, number, file, text };
Look look_of(std::string_view cell);

/// The start of a file as one dialect splits it.
struct FirstRows {
  /// Without remarks. They end early at a row that the dialect cannot split.
  FirstRows(const File& file, const Dialect& given_dialect);

  Dialect dialect;
  std::vector<TextRow> rows = {};
  bool is_broken = false;
  /// The most frequent number of cells above 1, or else 1.
  std::size_t width = 1;
  /// Of the later rows, which are below any titles and header.
  std::vector<Look> looks = {};

  bool has(Look look) const;
  /// The later half of the rows of `width` cells.
  std::vector<const Cells*> later_rows() const;
};

}  // namespace stoker
