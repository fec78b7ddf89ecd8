#include "formats/coco/coco_objects.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>

#include "base/lists.h"
#include "formats/coco/coco_json.h"
#include "formats/coco/coco_masks.h"
#include "formats/size_limits.h"
#include "formats/text/text_file.h"

namespace stoker {
namespace {

void for_each_annotation(const File& file, const CocoIndex::Image& image,
                         const std::function<void(const Json&)>& visit) {
  for (const auto& [offset, size] : image.annotations) {
    std::string text = read_piece(file, offset, size);
    try {
      read_coco_json(std::move(text), visit);
    } catch (Error& error) {
      error.add_place(concat("the annotation at byte ", offset));
      throw;
    }
  }
}

/// A member's value, or null if it is missing.
const Json& member(const Json& object, const char* key) {
  static const Json null;
  return object.contains(key) ? object[key] : null;
}

/// The objects of one image, a list for each field.
struct Objects {
  std::vector<float> boxes;
  std::vector<std::int64_t> labels;
  std::vector<float> areas;
  std::vector<std::int64_t> crowds;
  std::vector<float> keypoints;

  void add(const Json& annotation, const CocoIndex& index) {
    const auto box = coco_numbers<double>(annotation.at("bbox"));
    if (box.size() != 4 || box[2] < 0 || box[3] < 0) {
      throw DataError("expected the bbox as x, y, width and height, got ",
                      to_text(annotation["bbox"]));
    }
    for (const double edge : {box[0], box[1], box[0] + box[2], box[1] + box[3]}) {
      boxes.push_back(static_cast<float>(edge));
    }
    labels.push_back(coco_number<std::int64_t>(annotation.at("category_id")));
    if (!index.category_ids.empty() &&
        !std::ranges::binary_search(index.category_ids, labels.back())) {
      throw DataError("no category has the id ", labels.back());
    }
    const Json& area = member(annotation, "area");
    areas.push_back(area.is_null() ? static_cast<float>(box[2] * box[3])
                                   : coco_number<float>(area));
    const Json& crowd = member(annotation, "iscrowd");
    crowds.push_back(crowd.is_null() ? 0 : coco_number<int>(crowd));
    const Json& points = member(annotation, "keypoints");
    if (points.size() % 3 != 0) {
      throw DataError("expected keypoints as triples of x, y and visibility, got ", points.size(),
                      " numbers");
    }
    for (const Json& value : points) {
      keypoints.push_back(value.is_null() ? NAN : coco_number<float>(value));
    }
    keypoints.resize(labels.size() * index.keypoint_count * 3);
  }
};

Array mirror_of_objects(const CocoIndex& index, const std::vector<std::int64_t>& labels) {
  std::vector<std::int64_t> unpaired(index.keypoint_count);
  std::iota(unpaired.begin(), unpaired.end(), 0);
  const auto& first = index.mirrors.empty() ? unpaired : index.mirrors.begin()->second;
  if (std::ranges::all_of(index.mirrors, [&](const auto& one) { return one.second == first; })) {
    return Array::of(first);
  }
  std::vector<std::int64_t> rows;
  for (const std::int64_t label : labels) {
    append_all(rows, index.mirrors.contains(label) ? index.mirrors.at(label) : unpaired);
  }
  return Array::of(rows, {std::ssize(labels), index.keypoint_count});
}

}  // namespace

std::vector<Field> read_coco_objects(const File& file, const CocoIndex& index,
                                     const CocoIndex::Image& image) {
  const std::int64_t count = std::ssize(image.annotations);
  const Shape points_shape{count, index.keypoint_count, 3};
  check_value_size("its keypoints have", points_shape.element_count() * sizeof(float));
  Objects objects;
  for_each_annotation(file, image, [&](const Json& annotation) { objects.add(annotation, index); });
  return {{"boxes", Array::of(objects.boxes, {count, 4})},
          {"labels", Array::of(objects.labels)},
          {"area", Array::of(objects.areas)},
          {"iscrowd", Array::of(objects.crowds)},
          {"keypoints", Array::of(objects.keypoints, points_shape)},
          {"keypoints.mirror", mirror_of_objects(index, objects.labels)}};
}

Array read_coco_masks(const File& file, const CocoIndex::Image& image, std::int64_t height,
                      std::int64_t width) {
  const ArrayType type{DType::uint8, {std::ssize(image.annotations), height, width}};
  check_value_size("its masks have", type.byte_size());
  Array masks(type);
  std::ranges::fill(masks.bytes(), 0);
  std::int64_t row = 0;
  for_each_annotation(file, image, [&](const Json& annotation) {
    draw_segmentation(member(annotation, "segmentation"), masks.row(row++));
  });
  return masks;
}

}  // namespace stoker
