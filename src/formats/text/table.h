#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace stoker {

/// The cells of one line of delimited text, trimmed, and without empty ones at the end. A cell may
/// be in double quotes, where two stand for one. With ' ' as the delimiter, any run of spaces and
/// tabs is one. Throws DataError if a quote is not closed.
std::vector<std::string> split_cells(std::string_view line, char delimiter);

}  // namespace stoker
