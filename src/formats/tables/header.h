#pragma once

#include <optional>

#include "formats/columns/named_files.h"
#include "formats/tables/first_rows.h"

namespace stoker {

/// Where a table starts among its file's first rows. All else above the data is titles.
struct TableStart {
  std::optional<std::size_t> header;
  /// The number of rows, if there is no data among them.
  std::size_t data;
  /// Whether its rows name samples' files.
  bool has_files;
};

/// `has_header` is the user's word, if any. Throws DataError, with the line, where the first rows
/// could be read in two ways.
TableStart find_table_start(const FirstRows& first, std::optional<bool> has_header,
                            NamedFiles& files);

}  // namespace stoker
