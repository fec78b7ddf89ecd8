#pragma once

#include <vector>

#include "formats/columns/column_roles.h"
#include "formats/files/loose_files.h"

namespace stoker {

/// The files that one column names, for each of the table's rows. `written` has the column's cells
/// as they stand, also those of the rows that `is_kept` has since left out. Paths start at `root`,
/// or if that is empty beside the file that has the row.
LooseFiles::Contents find_row_files(const Table& table, const FieldRole& role,
                                    const FileList& written, const std::vector<bool>& is_kept,
                                    const fs::path& root);

}  // namespace stoker
