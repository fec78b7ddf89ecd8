#include "formats/columns/file_columns.h"

#include <algorithm>

#include "base/encoding/text.h"
#include "base/lists.h"
#include "formats/columns/column_names.h"
#include "formats/files/listing.h"

namespace stoker {
namespace {

/// The medium of the first cell that has one, if at least half of those that are filled do.
template <typename MediumOf>
std::optional<Medium> medium_of_most(const std::vector<Cells>& rows, std::size_t column,
                                     const MediumOf& medium_of_cell) {
  std::optional<Medium> medium;
  std::int64_t balance = 0;
  for (const Cells& cells : rows) {
    if (const std::string_view cell = trim(cells[column]); !cell.empty()) {
      const std::optional<Medium> own = medium_of_cell(cell);
      medium = medium ? medium : own;
      balance += own ? 1 : -1;
    }
  }
  return balance >= 0 ? medium : std::nullopt;
}

bool has_present_file(const std::vector<Cells>& rows, std::size_t column, NamedFiles& files) {
  return std::ranges::any_of(
      rows, [&](const Cells& cells) { return files.medium_if_present(cells[column]).has_value(); });
}

/// A column such as "url" or "source" may well name pictures that are not meant to be read.
std::vector<FileColumn> columns_with_extensions(const Table& table, const std::vector<Cells>& first,
                                                NamedFiles& files) {
  std::vector<FileColumn> found;
  for (std::size_t column = 0; column < table.columns.size(); ++column) {
    const auto& [name, type] = table.columns[column];
    const std::optional<Medium> medium = type.values == ColumnType::text
                                             ? medium_of_most(first, column, medium_by_name)
                                             : std::nullopt;
    if (medium && (!table.has_header || names_files(name) || names_ids(name) || names_masks(name) ||
                   has_present_file(first, column, files))) {
      found.push_back({column, *medium});
    }
  }
  return found;
}

/// Ids are known for files only by those that exist.
std::vector<FileColumn> columns_of_ids(const Table& table, const std::vector<Cells>& first,
                                       NamedFiles& files, bool is_root_given) {
  const auto medium_of_cell = [&](std::string_view cell) { return files.medium_if_present(cell); };
  std::vector<FileColumn> named;
  std::vector<FileColumn> others;
  for (std::size_t column = 0; column < table.columns.size(); ++column) {
    const auto& [name, type] = table.columns[column];
    const bool is_named = table.has_header && (names_files(name) || names_ids(name));
    const bool is_short_list =
        table.columns.size() <= (table.has_header ? 1 : 2) && type.values == ColumnType::text;
    if (type.values != ColumnType::list &&
        (is_named || is_short_list || (is_root_given && !names_classes(name)))) {
      if (const std::optional<Medium> medium = medium_of_most(first, column, medium_of_cell)) {
        (is_named ? named : others).push_back({column, *medium, /*has_extensions=*/false});
      }
    }
  }
  std::vector<FileColumn>& found = named.empty() ? others : named;
  if (found.size() > 1) {
    const std::string& one = table.columns[found[0].column].name;
    throw DataError(table.place(), ": both '", one, "' and '", table.columns[found[1].column].name,
                    "' may name its files; choose one, as in fields=[\"image=", one, "\", ...]");
  }
  return found;
}

}  // namespace

std::vector<Cells> first_cells(const Table& table) {
  constexpr std::size_t max_rows = 32;
  std::vector<Cells> first;
  for (const Table::Row& row : std::span(table.rows).first(std::min(table.rows.size(), max_rows))) {
    try {
      first.push_back(table.cells(row, text_of(table.read(row).bytes())));
    } catch (const DataError&) {  // NOLINT(bugprone-empty-catch): it is reported when it is read.
    }
  }
  return first;
}

FileColumn as_file_column(const std::vector<Cells>& first, std::size_t column, Medium medium) {
  return {column, medium, medium_of_most(first, column, medium_by_name).has_value()};
}

std::vector<FileColumn> find_file_columns(const Table& table, const std::vector<Cells>& first,
                                          NamedFiles& files, bool is_root_given) {
  std::vector<FileColumn> found = columns_with_extensions(table, first, files);
  const auto name_of_column = [&](const FileColumn& one) { return table.columns[one.column].name; };
  const auto is_mask = [&](const FileColumn& one) { return names_masks(name_of_column(one)); };
  if (std::ranges::all_of(found, is_mask)) {
    std::vector<FileColumn> ids = columns_of_ids(table, first, files, is_root_given);
    std::erase_if(ids,
                  [&](const auto& id) { return contains(found, id.column, &FileColumn::column); });
    append_all(found, ids);
  }
  // A list of images whose names have no extension, and of their masks.
  const auto medium_of_bare_file = [&](std::string_view cell) {
    return files.find(cell) == cell ? files.medium_if_present(cell) : std::nullopt;
  };
  if (!table.has_header && found.size() == 1 && found[0].column == 1 &&
      medium_of_most(first, 0, medium_of_bare_file) == Medium::image) {
    found.insert(found.begin(), {0, Medium::image, /*has_extensions=*/false});
  }
  std::ranges::stable_sort(found, {}, [&](const FileColumn& one) {
    return std::pair(is_mask(one), !names_samples(name_of_column(one)));
  });
  // Beside "path", "filename" says what the file used to be called.
  const std::size_t samples = found.empty() ? 0 : found[0].column;
  std::erase_if(found, [&](const FileColumn& one) {
    return one.column != samples && table.has_header && !is_mask(one) &&
           (contains(std::array{"file", "filename", "fname", "name", "id"},
                     plain_name(name_of_column(one))) ||
            !has_present_file(first, one.column, files));
  });
  return found;
}

}  // namespace stoker
