// A line is a class and then, as shares of the image's width and height, a box's centre and size,
// which keypoints may follow, or the corners of a polygon.
#include "formats/layouts/yolo_labels.h"

#include <algorithm>
#include <cmath>

#include "base/encoding/text.h"
#include "formats/coco/coco_masks.h"
#include "formats/layouts/words.h"
#include "formats/size_limits.h"

namespace stoker {
namespace {

class YoloObjects {
 public:
  YoloObjects(const YoloDescription& description, const Shape& image_shape, bool draws_masks)
      : description_(description), image_shape_(image_shape), draws_masks_(draws_masks) {}

  void add(std::string_view line) {
    add_label(number_in_word(take_word(line)));
    std::vector<double> numbers;
    for (std::string_view word = take_word(line); !word.empty(); word = take_word(line)) {
      numbers.push_back(number_in_word(word));
    }
    const std::int64_t count = std::ssize(numbers);
    const std::int64_t with_box = 4 + description_.keypoint_count * description_.keypoint_size;
    if (count == with_box && !draws_masks_) {
      add_box(numbers);
      add_keypoints(numbers);
    } else if (with_box == 4 && count >= 6 && count % 2 == 0) {
      add_polygon(std::move(numbers));
    } else {
      throw DataError("expected a class and ",
                      draws_masks_    ? std::string("a polygon, to draw its mask")
                      : with_box == 4 ? std::string("4 numbers or a polygon")
                                      : concat(with_box, " numbers"),
                      ", got a class and ", count, " numbers");
    }
  }

  Sample fields() const {
    const std::int64_t count = std::ssize(labels_);
    Sample sample = {{"boxes", Array::of(boxes_, {count, 4})},
                     {"labels", Array::of(labels_)},
                     {"keypoints", Array::of(keypoints_, {count, description_.keypoint_count, 3})}};
    sample.set({"keypoints.mirror", Array::of(description_.keypoint_twins)});
    if (draws_masks_) {
      sample.set({"masks", draw_masks()});
    }
    return sample;
  }

 private:
  /// Even places hold x, and odd ones y.
  double extent_at(std::size_t place) const {
    return static_cast<double>(image_shape_[place % 2 == 0 ? 1 : 0]);
  }

  /// With the same allowance for rounding as Ultralytics' reader.
  static void check_share(double value) {
    if (std::isnan(value) || value < -0.01 || value > 1.01) {
      throw DataError("expected a share of the image's size, from 0 to 1, got ", value);
    }
  }

  void add_label(double label) {
    if (label != std::floor(label) || label < 0 ||
        label >= static_cast<double>(description_.class_count)) {
      throw DataError("expected a class from 0 to ", description_.class_count - 1, ", got ", label);
    }
    labels_.push_back(static_cast<std::int64_t>(label));
  }

  void add_box(const std::vector<double>& numbers) {
    std::for_each_n(numbers.begin(), 4, check_share);
    for (const double side : {-0.5, 0.5}) {
      for (std::size_t axis = 0; axis < 2; ++axis) {
        const double edge = numbers[axis] + side * std::max(numbers[axis + 2], 0.0);
        boxes_.push_back(static_cast<float>(edge * extent_at(axis)));
      }
    }
  }

  void add_keypoints(const std::vector<double>& numbers) {
    for (std::size_t at = 4; at < numbers.size(); at += description_.keypoint_size) {
      const double x = numbers[at];
      const double y = numbers[at + 1];
      // Without a third number, a point that is not marked is negative.
      const double implied = x < 0 || y < 0 ? 0 : 1;
      check_share(std::max(x, 0.0));
      check_share(std::max(y, 0.0));
      for (const double value : {x * extent_at(0), y * extent_at(1),
                                 description_.keypoint_size == 3 ? numbers[at + 2] : implied}) {
        keypoints_.push_back(static_cast<float>(value));
      }
    }
  }

  void add_polygon(std::vector<double> corners) {
    std::array<double, 4> box = {HUGE_VAL, HUGE_VAL, -HUGE_VAL, -HUGE_VAL};
    for (std::size_t at = 0; at < corners.size(); ++at) {
      check_share(corners[at]);
      corners[at] *= extent_at(at);
      box[at % 2] = std::min(box[at % 2], corners[at]);
      box[at % 2 + 2] = std::max(box[at % 2 + 2], corners[at]);
    }
    for (const double edge : box) {
      boxes_.push_back(static_cast<float>(edge));
    }
    polygons_.push_back(std::move(corners));
  }

  Array draw_masks() const {
    const ArrayType type{DType::uint8, {std::ssize(polygons_), image_shape_[0], image_shape_[1]}};
    check_value_size("its masks have", type.byte_size());
    Array masks(type);
    std::ranges::fill(masks.bytes(), 0);
    for (std::int64_t row = 0; row < std::ssize(polygons_); ++row) {
      draw_segmentation(Json::array({Json(polygons_[row])}), masks.row(row));
    }
    return masks;
  }

  const YoloDescription& description_;
  Shape image_shape_;
  bool draws_masks_;
  std::vector<float> boxes_;
  std::vector<std::int64_t> labels_;
  std::vector<float> keypoints_;
  std::vector<std::vector<double>> polygons_;
};

}  // namespace

Sample parse_yolo_labels(std::string_view text, const YoloDescription& description,
                         const Shape& image_shape, bool draws_masks) {
  YoloObjects objects(description, image_shape, draws_masks);
  std::int64_t number = 0;
  for (const std::string_view line : split_lines(text)) {
    ++number;
    if (!trim(line).empty()) {
      with_place("line " + std::to_string(number), [&] { objects.add(line); });
    }
  }
  return objects.fields();
}

}  // namespace stoker
