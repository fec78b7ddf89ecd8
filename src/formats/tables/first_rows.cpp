#include "formats/tables/first_rows.h"

#include <algorithm>
#include <map>

#include "base/encoding/text.h"
#include "base/lists.h"
#include "formats/files/media.h"
#include "formats/tables/cell_values.h"
#include "stoker/base/error.h"

namespace stoker {
namespace {

std::size_t usual_width(const std::vector<TextRow>& rows) {
  std::map<std::size_t, int> counts = {{1, 0}};
  std::size_t width = 1;
  for (const TextRow& row : rows) {
    // A tie goes to the later rows, since titles come first.
    if (row.cells.size() > 1 && ++counts[row.cells.size()] >= counts[width]) {
      width = row.cells.size();
    }
  }
  return width;
}

Look look_of_column(const std::vector<const Cells*>& rows, std::size_t column) {
  std::map<Look, std::size_t> counts;
  for (const Cells* cells : rows) {
    ++counts[look_of((*cells)[column])];
  }
  const std::size_t filled = rows.size() - counts[Look::missing];
  if (2 * filled < rows.size() || filled == 0) {
    return Look::missing;
  }
  return 2 * counts[Look::file] >= filled     ? Look::file
         : 2 * counts[Look::number] >= filled ? Look::number
                                              : Look::text;
}

}  // namespace

Look look_of(std::string_view cell) {
  cell = trim(cell);
  if (is_missing(cell)) {
    return Look::missing;
  }
  if (parse_integer(cell) || number_in(cell, '.') || number_in(cell, ',')) {
    return Look::number;
  }
  return medium_by_name(cell) ? Look::file : Look::text;
}

FirstRows::FirstRows(const File& file, const Dialect& given_dialect) : dialect(given_dialect) {
  constexpr std::size_t max_rows = 3 * max_title_rows;
  constexpr std::size_t min_rows = 8;
  constexpr std::uint64_t enough_bytes = std::uint64_t{1} << 20;
  try {
    for_each_text_row(file, dialect, [&](const TextRow& row) {
      if (!row.is_remark) {
        rows.push_back(row);
      }
      return rows.size() < (row.offset < enough_bytes ? max_rows : min_rows);
    });
  } catch (const DataError&) {
    is_broken = true;  // If this is the file's dialect, reading all of it will say why.
  }
  width = usual_width(rows);
  const std::vector<const Cells*> later = later_rows();
  for (std::size_t column = 0; column < width; ++column) {
    looks.push_back(look_of_column(later, column));
  }
}

bool FirstRows::has(Look look) const { return contains(looks, look); }

std::vector<const Cells*> FirstRows::later_rows() const {
  std::vector<const Cells*> found;
  for (const TextRow& row : rows) {
    // A spreadsheet fills a title up with empty cells.
    if (row.cells.size() == width && !(found.empty() && filled_size(row.cells) == 1 && width > 1)) {
      found.push_back(&row.cells);
    }
  }
  found.erase(found.begin(), found.begin() + std::ssize(found) / 2);
  return found;
}

}  // namespace stoker
