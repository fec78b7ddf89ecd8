#pragma once

// What the cells of a column of labels stand for. Tables and DataFrames share these rules.

#include <cstdint>
#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "stoker/base/array.h"

namespace stoker {

/// One of the different cells of the column.
struct LabelCell {
  std::string text;
  /// How many rows have it.
  std::int64_t count = 1;
};

struct LabelRules {
  /// The user's. They settle which names are meant, and number them.
  std::vector<std::string> classes = {};
  /// If not empty, a cell has any number of labels with this between them.
  std::string delimiter = {};
  bool allows_negative = true;
};

struct LabelCodes {
  /// Empty for bare numbers.
  std::vector<std::string> classes = {};
  /// The labels of each cell. Without a delimiter there is one, unless it is missing.
  std::vector<std::vector<std::int64_t>> labels = {};
  bool is_multi_label = false;

  /// int64, or float32 with a 1 for each of the cell's classes. Throws DataError if it is missing.
  Array value_of(std::size_t cell) const;
};

/// Several columns are a class each, so they must have numbers or truth values, and take no
/// delimiter. Each is given by its name and whether it has those.
void check_label_columns(const std::vector<std::pair<std::string, bool>>& columns,
                         const std::string& delimiter);

/// Numbers stay as they are. Names are numbered in sorted order, as class folders are, or else as
/// the rules' classes. A cell that is no label, or may be a slip, is a DataError at its `place`.
LabelCodes code_labels(const std::vector<LabelCell>& cells, const LabelRules& rules,
                       const std::function<std::string(std::size_t cell)>& place);

}  // namespace stoker
