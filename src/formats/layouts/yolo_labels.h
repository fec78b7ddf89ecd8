#pragma once

#include <string_view>

#include "formats/layouts/yolo_description.h"
#include "stoker/base/sample.h"

namespace stoker {

/// "boxes", "labels" and "keypoints" in pixels, from the lines of one image's labels. With
/// `draws_masks` there are "masks" too, and each line must be a polygon. Errors name the line.
Sample parse_yolo_labels(std::string_view text, const YoloDescription& description,
                         const Shape& image_shape, bool draws_masks);

}  // namespace stoker
