#pragma once

#include "base/encoding/json.h"
#include "stoker/base/array.h"

namespace stoker {

/// Draws the mask of one object: polygons, runs or compressed runs. It sets pixels of a uint8 plane
/// of height x width to 1, the very ones that pycocotools sets. What does not fit is a DataError.
void draw_segmentation(const Json& segmentation, const Array& plane);

}  // namespace stoker
