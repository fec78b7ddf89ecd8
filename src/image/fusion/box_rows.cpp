#include "image/fusion/box_rows.h"

#include <algorithm>
#include <array>

#include "base/lists.h"
#include "base/values/elements.h"
#include "data/rows.h"
#include "image/fusion/followers.h"
#include "image/fusion/target_names.h"

namespace stoker::image {
namespace {

/// The number of rows in an array or a list, and otherwise -1.
std::int64_t rows_in(const Field& field) {
  return field.object() == nullptr ? row_count(field).value_or(-1) : -1;
}

std::size_t rank_in(const Field& field) {
  const auto* array = std::get_if<Array>(&field.value);
  return array == nullptr ? 1 : array->shape().rank();
}

/// Those named after the boxes, and the members of torchvision's detection targets.
bool must_belong(const Field& field, const Field& boxes) {
  constexpr std::array<std::string_view, 5> usual = {"labels", "masks", "keypoints", "area",
                                                     "iscrowd"};
  const std::string_view name = field.name;
  if (name.starts_with(boxes.name) && name.substr(boxes.name.size()).starts_with('.')) {
    return true;
  }
  return last_part_of(boxes.name) == "boxes" && group_of(name) == group_of(boxes.name) &&
         contains(usual, last_part_of(name));
}

/// "gt_" for "gt_boxes".
std::string_view stem_of_boxes(const Field& boxes) {
  return std::string_view(boxes.name).substr(0, boxes.name.find_last_of("._/") + 1);
}

/// Of several fields of boxes, "gt_labels" goes with "gt_boxes", and "labels" with "boxes".
bool is_nearest_boxes(const Sample& sample, const Field& field, const Field& boxes) {
  const auto closeness = [&](const Field& other) {
    const std::string_view stem = stem_of_boxes(other);
    return field.name.starts_with(stem) ? std::ssize(stem) : -1;
  };
  return std::ranges::none_of(sample.fields(), [&](const Field& other) {
    return other.kind == Kind::boxes && other.name != boxes.name &&
           group_of(other.name) == group_of(boxes.name) && closeness(other) >= closeness(boxes);
  });
}

/// A "label" of floats is the image's own, with a share for each class.
bool holds_class_shares(const Field& field) {
  const auto* array = std::get_if<Array>(&field.value);
  return last_part_of(field.name) == "label" && array != nullptr && is_floating(array->dtype());
}

bool is_named_per_box(const Field& field) {
  if (field.kind == Kind::mask || field.kind == Kind::points) {
    const std::string_view name = last_part_of(field.name);
    return rank_in(field) == 3 && name != "mask" && name != "points" &&
           (field.kind == Kind::points || name.ends_with('s') || name == "segmentation");
  }
  return field.kind != Kind::image && field.kind != Kind::boxes && !holds_class_shares(field) &&
         names_box_attribute(field.name);
}

void keep_rows(Field& field, const std::vector<bool>& kept) {
  const auto keep_entries = [&](auto& list) {
    std::erase_if(list, [&](const auto& entry) { return !kept[&entry - list.data()]; });
  };
  if (auto* array = std::get_if<Array>(&field.value)) {
    *array = kept_rows(*array, kept);
  } else if (auto* texts = std::get_if<std::vector<std::string>>(&field.value)) {
    keep_entries(*texts);
  } else {
    keep_entries(std::get<std::vector<Array>>(field.value));
  }
}

}  // namespace

bool belongs_to_boxes(const Sample& sample, const Field& field, const Field& boxes) {
  if (const Field* points = points_mirrored_by(sample, field)) {
    return rank_in(field) == 2 && belongs_to_boxes(sample, *points, boxes);
  }
  return must_belong(field, boxes) ||
         (rows_in(field) == rows_in(boxes) && group_of(field.name) == group_of(boxes.name) &&
          is_named_per_box(field) && is_nearest_boxes(sample, field, boxes));
}

void check_box_rows(const Sample& sample, const Field& boxes) {
  for (const Field& field : sample.fields()) {
    if (rows_in(field) != rows_in(boxes) && belongs_to_boxes(sample, field, boxes)) {
      throw DataError("'", field.name, "' must have a row for each of the ", rows_in(boxes),
                      " boxes in '", boxes.name, "', not ",
                      std::max<std::int64_t>(rows_in(field), 0),
                      "; rename it if it does not describe them");
    }
  }
}

void refuse_unclear_rows(const Sample& sample, const Field& boxes) {
  const auto has_boxes = [&](const Field& field) {
    return std::ranges::any_of(sample.fields(), [&](const Field& other) {
      return other.kind == Kind::boxes && belongs_to_boxes(sample, field, other);
    });
  };
  for (const Field& field : sample.fields()) {
    const bool is_of_image = names_image_attribute(field.name) || holds_class_shares(field) ||
                             points_mirrored_by(sample, field) != nullptr;
    if (rows_in(field) == rows_in(boxes) && field.kind != Kind::image && !follows_image(field) &&
        !is_of_image && !has_boxes(field)) {
      throw UsageError("a box in '", boxes.name, "' has left the image, and field '", field.name,
                       "' has as many rows as there are boxes. If they describe the boxes, rename ",
                       "it to '", boxes.name, ".", last_part_of(field.name), "'; if not, to '",
                       field.name, ".array'");
    }
  }
}

void drop_lost_boxes(Sample& sample, Field& boxes, const std::vector<bool>& kept) {
  refuse_unclear_rows(sample, boxes);
  // Belonging depends on the number of rows, so it is settled before any are dropped.
  std::vector<Field*> losing = {&boxes};
  for (Field& field : sample.fields()) {
    if (belongs_to_boxes(sample, field, boxes)) {
      losing.push_back(&field);
    }
  }
  for (Field* field : losing) {
    keep_rows(*field, kept);
  }
}

}  // namespace stoker::image
