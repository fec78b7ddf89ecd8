#include "formats/text/table.h"

#include <algorithm>

#include "base/encoding/text.h"
#include "stoker/base/error.h"

namespace stoker {
namespace {

/// Takes a quoted text from the front of `line`, which starts with its opening quote.
std::string take_quoted(std::string_view& line) {
  std::string text;
  while (true) {
    const std::size_t close = line.find('"', 1);
    if (close == std::string_view::npos) {
      throw DataError("a quotation mark is not closed");
    }
    text += line.substr(1, close - 1);
    line.remove_prefix(close + 1);
    if (!line.starts_with('"')) {
      return text;
    }
    text += '"';
  }
}

}  // namespace

std::vector<std::string> split_cells(std::string_view line, char delimiter) {
  const std::string_view ends = delimiter == ' ' ? " \t" : std::string_view(&delimiter, 1);
  const std::string_view blanks = delimiter == '\t' ? " " : " \t";
  std::vector<std::string> cells;
  while (!line.empty()) {
    line.remove_prefix(std::min(line.find_first_not_of(blanks), line.size()));
    std::string cell = line.starts_with('"') ? take_quoted(line) : "";
    const std::string_view rest = line.substr(0, line.find_first_of(ends));
    cell += rest;
    cells.emplace_back(trim(cell));
    line.remove_prefix(std::min(rest.size() + 1, line.size()));
  }
  while (!cells.empty() && cells.back().empty()) {
    cells.pop_back();
  }
  return cells;
}

}  // namespace stoker
