#pragma once

#include <cstdint>
#include <vector>

#include "formats/coco/coco_index.h"
#include "stoker/base/sample.h"

namespace stoker {

/// The fields that have a row for each annotation of an image:
/// "boxes", "labels", "area", "iscrowd" and "keypoints"; and last "keypoints.mirror", which is one
/// list for all of them unless categories pair their keypoints differently.
std::vector<Field> read_coco_objects(const File& file, const CocoIndex& index,
                                     const CocoIndex::Image& image);

/// The masks of an image of this size, as uint8 count x height x width.
Array read_coco_masks(const File& file, const CocoIndex::Image& image, std::int64_t height,
                      std::int64_t width);

}  // namespace stoker
