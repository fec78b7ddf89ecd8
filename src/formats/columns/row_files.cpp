#include "formats/columns/row_files.h"

#include <algorithm>

#include "base/encoding/text.h"
#include "base/threads/host.h"

namespace stoker {
namespace {

/// The folder from which the paths in all of a table's files can be told.
fs::path common_folder(const DataFiles& files) {
  fs::path folder = files.path(0).parent_path();
  files.for_each_path([&](const fs::path& path) {
    while (folder.has_relative_path() && !path.native().starts_with((folder / "").native())) {
      folder = folder.parent_path();
    }
  });
  return folder;
}

/// A missing file is reported when it is read. But a row of totals must not add a class.
std::string path_in_cell(const std::string& cell, const FileColumn& column, NamedFiles& files) {
  if (trim(cell).empty()) {
    throw DataError("expected a path, got an empty cell");
  }
  std::optional<std::string> path = files.find(cell);
  if (!path && column.has_extensions) {
    throw DataError("'", printable(cell), "' is no image, audio or .npy file");
  }
  return path ? std::move(*path) : std::string(trim(cell));
}

}  // namespace

LooseFiles::Contents find_row_files(const Table& table, const FieldRole& role,
                                    const FileList& written, const std::vector<bool>& is_kept,
                                    const fs::path& root) {
  LooseFiles::Contents contents{.root = root.empty() ? common_folder(table.files) : root,
                                .files = {},
                                .extra = LooseFiles::Extra::nothing,
                                .medium = role.files.medium,
                                .list = table.files.path(0),
                                .kind = role.origin == FieldRole::mask ? Kind::mask : Kind::image};
  std::optional<NamedFiles> files;
  fs::path folder;
  auto keeps = is_kept.begin();
  auto row = table.rows.begin();
  written.for_each([&](const ListedFile& cell) {
    check_interrupt();
    if (!*keeps++) {
      return;
    }
    if (!files || row->file != row[-1].file) {
      const std::string own = root.empty() ? table.files.path(row->file).parent_path() : root;
      files.emplace(own);
      folder = own.substr(std::min((contents.root / "").native().size(), own.size()));
    }
    try {
      const std::string path = path_in_cell(cell.path, role.files, *files);
      contents.files.add({folder.empty() ? path : (folder / path).string(), 0, row->number});
    } catch (DataError& error) {
      error.add_place(table.place(*row));
      throw;
    }
    ++row;
  });
  return contents;
}

}  // namespace stoker
