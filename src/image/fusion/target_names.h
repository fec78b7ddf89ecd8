#pragma once

#include <string_view>

/// What the words in a field's name say about it. "gtBoxes", "gt_boxes" and "gt/boxes2" all have
/// the words "gt" and "boxes". Nothing here allocates.
namespace stoker::image {

/// "target." for "target.boxes", and empty for "boxes".
inline std::string_view group_of(std::string_view name) {
  return name.substr(0, name.rfind('.') + 1);
}
inline std::string_view last_part_of(std::string_view name) {
  return name.substr(name.rfind('.') + 1);
}

/// "pose.array" is the user's word that the field has nothing to do with pixels or boxes.
inline bool names_plain_array(std::string_view name) { return name.ends_with(".array"); }

/// "segmentation_mask", "seg.png": a picture of this name is a mask.
bool names_mask(std::string_view name);
/// "label", "annotation": a picture of this name is a mask if it has one channel.
bool names_labels(std::string_view name);

/// "bboxes", "gt_boxes": by custom x0, y0, x1, y1. COCO's "bbox" and "yolo_boxes" are not.
bool names_corner_boxes(std::string_view name);
/// "landmarks", "gt_keypoints"
bool names_points(std::string_view name);
/// "xmin", "bbox_x": one coordinate, so even a single number is a place in the image.
bool names_coordinate(std::string_view name);
/// Any of the last three, "bbox", "polygons" and the like: places in the image, in whatever form.
bool names_geometry(std::string_view name);
/// "targets", "objects": what is to be predicted, in whatever form.
bool names_targets(std::string_view name);

/// "category_id", "scores": if it has as many rows as there are boxes, they describe the boxes.
bool names_box_attribute(std::string_view name);
/// "image_id", "orig_size", "input_ids": never a row for each box, whatever its length.
bool names_image_attribute(std::string_view name);
bool names_area(std::string_view name);

}  // namespace stoker::image
