#pragma once

#include <cstdint>
#include <string_view>

#include "stoker/base/error.h"

namespace stoker {

/// The most that one value of a sample may take, in its file or decoded.
inline constexpr std::uint64_t max_value_bytes = std::uint64_t{2} << 30;

/// How deep folders, and brackets in JSON, may lie inside one another.
inline constexpr std::size_t max_nesting_depth = 64;

/// For a count that grows as a file is read. `what` reads as in "fields in a record".
inline void check_count(std::size_t count, std::size_t limit, std::string_view what) {
  if (count > limit) {
    throw DataError("found more than the limit of ", limit, " ", what);
  }
}

/// Call it before allocating. `what` reads as in "a row has".
inline void check_value_size(std::string_view what, std::uint64_t bytes) {
  if (bytes > max_value_bytes) {
    throw DataError(what, " ", bytes, " bytes, and the limit is ", max_value_bytes >> 30, " GiB");
  }
}

}  // namespace stoker
