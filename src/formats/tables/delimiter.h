#pragma once

#include <optional>

#include "formats/columns/named_files.h"
#include "formats/tables/first_rows.h"

namespace stoker {

/// The start of a file, split at `delimiter`, or if that is empty at the one that makes a table of
/// it. Throws DataError if two do equally well. A list may also be split at spaces.
FirstRows split_first_rows(const File& file, const std::string& delimiter, bool is_list,
                           NamedFiles& files);

/// The start of a TSV, with quotation marks as letters. Nothing if most rows have quoted cells.
std::optional<FirstRows> split_without_quoting(const File& file);

}  // namespace stoker
