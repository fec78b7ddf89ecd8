#pragma once

#include <vector>

#include "formats/columns/named_files.h"
#include "formats/tables/table.h"

namespace stoker {

/// A column whose cells name files.
struct FileColumn {
  std::size_t column;
  Medium medium = Medium::image;
  bool has_extensions = true;
};

/// The first rows of a table, by which its columns are told apart.
std::vector<Cells> first_cells(const Table& table);

/// What a column would be, if the user says that it names files of that medium.
FileColumn as_file_column(const std::vector<Cells>& first, std::size_t column, Medium medium);

/// The columns that name files. That of the samples themselves comes first.
std::vector<FileColumn> find_file_columns(const Table& table, const std::vector<Cells>& first,
                                          NamedFiles& files, bool is_root_given);

}  // namespace stoker
