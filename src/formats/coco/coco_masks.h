#pragma once

// COCO's three ways to write the mask of one object. Each function sets pixels of a uint8 plane of
// height x width to 1, the very ones that pycocotools sets. What does not fit is a DataError.

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "stoker/base/array.h"

namespace stoker {

/// `corners` is x, y, x, y and so on.
void draw_polygon(std::span<const double> corners, const Array& plane);

/// Lengths of runs of 0 and 1 in turn, down one column after the other.
void draw_runs(std::span<const std::int64_t> runs, const Array& plane);

/// The runs in their compressed form.
std::vector<std::int64_t> parse_runs(std::string_view text);

}  // namespace stoker
