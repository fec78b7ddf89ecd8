#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "formats/tables/table.h"

namespace stoker {

using ReadTable = std::function<std::unique_ptr<Table>(const std::vector<fs::path>& paths)>;

/// The files of a table.
struct TableFiles {
  std::vector<fs::path> paths;
  /// Those of the data set's other splits, which share their classes with it.
  std::vector<fs::path> other_splits = {};
  /// Whether their names say the split that is wanted, so that no column has to.
  bool is_split_chosen = false;
  /// Whether it is an error if no column names files.
  bool is_list = false;
};

/// Gives the columns their meaning, and finds the files and the labels of one split's rows.
DataFlow flow_over_table(const TableFiles& source, const ReadTable& read,
                         const OpenOptions& options);

}  // namespace stoker
