#pragma once

#include <memory>

#include "formats/coco/coco_index.h"
#include "stoker/base/sample.h"

namespace stoker {

/// The folder with the images of the COCO file at `path`: `given`, or else the one usual place that
/// has them. Throws DataError if none does, or several do and their files differ.
fs::path find_coco_root(const fs::path& path, const CocoIndex& index, const fs::path& given);

/// An image as its annotations see it. Like pycocotools, they ignore EXIF orientation, so that is
/// removed unless only the upright image has the annotated size. Any other size is a DataError.
std::shared_ptr<const Encoded> read_coco_image(const fs::path& root, const CocoIndex::Image& image);

}  // namespace stoker
