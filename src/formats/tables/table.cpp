#include "formats/tables/table.h"

#include <optional>

#include "base/lists.h"
#include "stoker/base/error.h"

namespace stoker {

std::string Table::place(const Row& row) const {
  return concat(files.path(row.file).string(), has_lines ? ", line " : ", record ", row.number);
}

std::string Table::place() const {
  const std::string first = files.path(0);
  return files.count() == 1 ? first : concat(first, " and ", files.count() - 1, " more");
}

std::vector<std::string> Table::names() const { return list_of(columns, &Column::name); }

void Table::for_each_row(const std::function<void(const Row&, Cells&)>& visit) const {
  std::optional<Window> window;
  for (std::size_t index = 0; index < rows.size(); ++index) {
    const Row& row = rows[index];
    if (!window || rows[index - 1].file != row.file) {
      window.emplace(files, row.file);
    }
    try {
      Cells found = cells(row, text_of(window->at(row.offset, row.size)));
      visit(row, found);
    } catch (DataError& error) {
      error.add_place(place(row));
      throw;
    }
  }
}

void Table::add_row(std::size_t file, std::uint64_t offset, std::uint64_t size,
                    std::int64_t number) {
  check_record_size(size);
  rows.push_back(
      {offset, static_cast<std::uint32_t>(size), static_cast<std::uint32_t>(file), number});
}

}  // namespace stoker
