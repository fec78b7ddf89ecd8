#include "formats/text/table.h"

#include <csv.h>

#include <memory>

#include "base/encoding/text.h"
#include "stoker/base/error.h"

namespace stoker {

std::vector<std::string> split_cells(std::string_view line, char delimiter) {
  csv_parser parser{};
  csv_init(&parser, 0);
  const std::unique_ptr<csv_parser, void (*)(csv_parser*)> owner(&parser, csv_free);
  csv_set_delim(&parser, delimiter == ' ' ? '\n' : delimiter);
  if (delimiter == ' ') {
    // Each cell is then a row to libcsv, which passes over empty rows but not over empty cells.
    csv_set_term_func(&parser,
                      [](unsigned char letter) -> int { return letter == ' ' || letter == '\t'; });
  }
  std::vector<std::string> cells;
  const auto add = [](void* text, std::size_t size, void* list) {
    static_cast<decltype(cells)*>(list)->emplace_back(trim({static_cast<char*>(text), size}));
  };
  if (csv_parse(&parser, line.data(), line.size(), add, nullptr, &cells) != line.size()) {
    throw std::bad_alloc();
  }
  // Strict only at the end, since a name such as 5"nail.png may hold a quotation mark.
  csv_set_opts(&parser, CSV_STRICT | CSV_STRICT_FINI);
  if (csv_fini(&parser, add, nullptr, &cells) != 0) {
    throw DataError("a quotation mark is not closed at the end of its cell");
  }
  while (!cells.empty() && cells.back().empty()) {
    cells.pop_back();
  }
  return cells;
}

}  // namespace stoker
