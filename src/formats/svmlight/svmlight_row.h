#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

namespace stoker {

/// A line such as "+1 qid:3 2:0.5 7:1 # a comment".
struct SvmlightRow {
  /// One, or any number in a set with several labels for each row, as in "1,4 2:0.5".
  std::vector<double> labels;
  std::optional<std::int64_t> query;
  /// As they are written, in rising order.
  std::vector<std::int64_t> indices;
  std::vector<float> values;
};

/// Nothing for a blank line or a comment. With `ends_only`, the features between the first and the
/// last are passed over unread. Throws DataError for a line that is malformed.
std::optional<SvmlightRow> parse_svmlight_row(std::string_view line, bool ends_only = false);

}  // namespace stoker
