#include "image/fusion/followers.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <utility>

#include "base/lists.h"
#include "base/values/elements.h"
#include "data/rows.h"

namespace stoker::image {
namespace {

constexpr std::array<std::string_view, 5> per_box_names = {"labels", "masks", "keypoints", "area",
                                                           "iscrowd"};

/// For each pixel after the move, the number of the pixel that it takes, or -1.
std::vector<std::int32_t> nearest_pixels(Size before, const Move& move) {
  constexpr double tie_breaker = 1e-7;  // A centre that falls on an edge takes the later pixel.
  const Affine back = move.forward.inverse().then(Affine::shift(tie_breaker, tie_breaker));
  std::vector<std::int32_t> pixels(static_cast<std::size_t>(move.size.height) * move.size.width);
  auto pixel = pixels.begin();
  for (int row = 0; row < move.size.height; ++row) {
    for (int column = 0; column < move.size.width; ++column) {
      const auto [x, y] = back({column + 0.5, row + 0.5});
      const bool is_inside = x >= 0 && x < before.width && y >= 0 && y < before.height;
      *pixel++ = is_inside ? static_cast<int>(y) * before.width + static_cast<int>(x) : -1;
    }
  }
  return pixels;
}

void gather(const Array& input, const std::vector<std::int32_t>& pixels, const Array& output) {
  const std::size_t size = output.bytes().size() / pixels.size();
  const std::uint8_t* from = input.data();
  std::uint8_t* to = output.data();
  for (std::size_t index = 0; index < pixels.size(); ++index) {
    if (pixels[index] >= 0 && size == 1) {
      to[index] = from[pixels[index]];
    } else if (pixels[index] >= 0) {
      std::memcpy(to + index * size, from + pixels[index] * size, size);
    }
  }
}

Array moved_mask(const Array& mask, bool is_stack, const std::vector<std::int32_t>& pixels,
                 const Move& move) {
  std::vector<std::int64_t> extents = list_of(mask.shape().extents());
  extents[is_stack ? 1 : 0] = move.size.height;
  extents[is_stack ? 2 : 1] = move.size.width;
  Array result({mask.dtype(), Shape(extents)});
  fill(result, move.mask_fill);
  for (std::int64_t plane = 0; is_stack && plane < extents[0]; ++plane) {
    gather(mask.row(plane), pixels, result.row(plane));
  }
  if (!is_stack) {
    gather(mask, pixels, result);
  }
  return result;
}

/// A third value, the visibility, becomes 0 once a point has left the image.
void move_points(const Array& points, const Move& move) {
  const std::span<float> values = points.values<float>();
  const std::int64_t width = points.shape().extents().back();
  for (float* point = values.data(); point != values.data() + values.size(); point += width) {
    const auto [x, y] = move.forward({point[0], point[1]});
    point[0] = static_cast<float>(x);
    point[1] = static_cast<float>(y);
    if (width == 3 && !(x >= 0 && x <= move.size.width && y >= 0 && y <= move.size.height)) {
      point[2] = 0;
    }
  }
}

/// Each becomes the bounds of its corners, clipped. Returns which are still there.
std::vector<bool> move_boxes(const Array& boxes, const Move& move) {
  std::vector<bool> kept(boxes.shape()[0]);
  for (std::size_t index = 0; index < kept.size(); ++index) {
    const std::span<float> box = boxes.values<float>().subspan(4 * index, 4);
    Point low{HUGE_VAL, HUGE_VAL};
    Point high{-HUGE_VAL, -HUGE_VAL};
    for (int corner = 0; corner < 4; ++corner) {
      const Point at = move.forward({box[corner % 2 * 2], box[1 + corner / 2 * 2]});
      low = {std::min(low.x, at.x), std::min(low.y, at.y)};
      high = {std::max(high.x, at.x), std::max(high.y, at.y)};
    }
    box[0] = static_cast<float>(std::max(low.x, 0.0));
    box[1] = static_cast<float>(std::max(low.y, 0.0));
    box[2] = static_cast<float>(std::min<double>(high.x, move.size.width));
    box[3] = static_cast<float>(std::min<double>(high.y, move.size.height));
    kept[index] = box[2] > box[0] && box[3] > box[1];
  }
  return kept;
}

/// The number of rows in an array or a list, and otherwise -1.
std::int64_t rows_in(const Field& field) {
  return field.object() == nullptr ? row_count(field).value_or(-1) : -1;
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

void drop_lost_boxes(Sample& sample, Field& boxes, const std::vector<bool>& kept) {
  for (Field& field : sample.fields()) {
    if (belongs_to_boxes(field, boxes)) {
      keep_rows(field, kept);
    }
  }
  keep_rows(boxes, kept);
}

void check_boxes(const Sample& sample, const Field& boxes) {
  const Array& array = sample[boxes.name];
  if (array.shape().rank() != 2 || array.shape()[1] != 4) {
    throw DataError("the boxes in '", boxes.name, "' must be count x 4, not ", array.shape());
  }
  const std::span<float> values = array.values<float>();
  for (std::size_t at = 0; at < values.size(); at += 4) {
    if (!(values[at] <= values[at + 2] && values[at + 1] <= values[at + 3])) {
      throw DataError("box ", at / 4, " in '", boxes.name, "' ends before it starts; boxes are ",
                      "x0, y0, x1, y1, and not x, y, width, height");
    }
  }
  for (const Field& field : sample.fields()) {
    if (belongs_to_boxes(field, boxes) && rows_in(field) != array.shape()[0]) {
      throw DataError("'", field.name, "' must have a row for each of the ", array.shape()[0],
                      " boxes in '", boxes.name, "', not ",
                      std::max<std::int64_t>(rows_in(field), 0),
                      "; rename it if it does not describe them");
    }
  }
}

/// Gives boxes and points float32 memory of their own, and refuses what has the wrong shape.
void prepare(Sample& sample, Field& field) {
  Array array = converted<float>(sample[field.name]);
  if (array.shape() == Shape{0}) {  // What an empty list becomes.
    array = Array({DType::float32, {0, field.kind == Kind::boxes ? 4 : 2}});
  }
  field.value = array;
  const std::span<const std::int64_t> extents = array.shape().extents();
  if (field.kind == Kind::boxes) {
    check_boxes(sample, field);
  } else if (extents.empty() || extents.back() < 2 || extents.back() > 3) {
    throw DataError("expected the points in '", field.name,
                    "' to have a last axis of 2 (x, y) or 3 (x, y, visibility), got ",
                    array.shape());
  }
}

void make_move(Sample& sample, Size before, const Move& move) {
  std::vector<std::int32_t> pixels;
  for (Field& field : sample.fields()) {
    if (field.kind == Kind::mask) {
      if (pixels.empty()) {
        pixels = nearest_pixels(before, move);
      }
      field.value =
          moved_mask(sample[field.name], is_mask_stack(sample, field, before), pixels, move);
    } else if (field.kind == Kind::points) {
      move_points(sample[field.name], move);
    } else if (field.kind == Kind::boxes) {
      const std::vector<bool> kept = move_boxes(sample[field.name], move);
      if (contains(kept, false)) {
        drop_lost_boxes(sample, field, kept);
      }
    }
  }
}

}  // namespace

bool belongs_to_boxes(const Field& field, const Field& boxes) {
  const std::string_view name = field.name;
  if (name.starts_with(boxes.name + ".")) {
    return true;
  }
  // The usual names go with "boxes", and those of a view with "view.boxes".
  const std::size_t start = boxes.name.rfind('.') + 1;
  if (boxes.name.substr(start) != "boxes" || !name.starts_with(boxes.name.substr(0, start))) {
    return false;
  }
  const auto* array = std::get_if<Array>(&field.value);
  const bool holds_classes = array == nullptr || array->dtype() == DType::int64;
  return contains(per_box_names, name.substr(start)) ||
         (name.substr(start) == "label" && holds_classes && rows_in(field) == rows_in(boxes));
}

bool is_mask_stack(const Sample& sample, const Field& mask, Size size) {
  const Array& array = sample[mask.name];
  const Shape& shape = array.shape();
  const bool is_plain = array.type().layout == Layout::row_major;
  const bool fits_flat = is_plain && (shape.rank() == 2 || shape.rank() == 3) &&
                         shape[0] == size.height && shape[1] == size.width;
  const bool fits_stacked =
      is_plain && shape.rank() == 3 && shape[1] == size.height && shape[2] == size.width;
  if (!fits_flat && !fits_stacked) {
    throw DataError("the mask '", mask.name, "' is ", array.type(), ", but its image is ",
                    size.height, " x ", size.width);
  }
  return fits_stacked && (!fits_flat || mask.name.ends_with("masks"));
}

void move_followers(Sample& sample, Size start, const std::vector<Move>& moves) {
  for (Field& field : sample.fields()) {
    if (follows_image(field)) {
      field.container = Container::none;  // What an operation makes is an array.
    }
    if (field.kind == Kind::mask && sample[field.name].shape() == Shape{0}) {
      field.value = Array({DType::uint8, {0, start.height, start.width}});
    } else if (field.kind == Kind::mask) {
      is_mask_stack(sample, field, start);  // Checks it, even if nothing moves this time.
    } else if (follows_image(field)) {
      prepare(sample, field);
    }
  }
  for (const Move& move : moves) {
    make_move(sample, std::exchange(start, move.size), move);
  }
}

void widen_masks(Sample& sample) {
  for (Field& field : sample.fields()) {
    if (field.kind == Kind::mask && !is_floating(sample[field.name].dtype())) {
      field.value = converted<std::int64_t>(sample[field.name]);
      field.container = Container::none;
    }
  }
}

}  // namespace stoker::image
