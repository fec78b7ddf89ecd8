#include "image/fusion/targets.h"

#include <algorithm>
#include <optional>

#include "base/lists.h"
#include "base/values/elements.h"
#include "base/values/picture.h"
#include "image/fusion/followers.h"
#include "image/fusion/target_names.h"
#include "image/fusion/view.h"

namespace stoker::image {
namespace {

/// Null unless the field is an image of channels x height x width that cannot be anything else.
const Array* planar_pixels(const Field& field) {
  const auto* array = field.kind == Kind::image ? std::get_if<Array>(&field.value) : nullptr;
  const bool is_planar = array != nullptr && array->shape().rank() == 3 &&
                         array->shape()[2] > max_channels &&
                         (array->shape()[0] == 1 || array->shape()[0] == 3);
  return is_planar && array->dtype() == DType::uint8 ? array : nullptr;
}

bool is_photo(const Field& field) {
  return field.kind == Kind::image &&
         (field.encoded() == nullptr || !(names_mask(field.name) || names_labels(field.name)));
}

/// Nothing for a batch.
std::optional<Size> size_of_photo(const Field& photo) {
  if (photo.encoded() != nullptr) {
    return View(photo).size();
  }
  const auto* array = std::get_if<Array>(&photo.value);
  if (array == nullptr || array->shape().rank() < 2 || array->shape().rank() > 3) {
    return std::nullopt;
  }
  const std::size_t first = planar_pixels(photo) == nullptr ? 0 : 1;
  return Size(static_cast<int>(array->shape()[first]), static_cast<int>(array->shape()[first + 1]));
}

/// Whether two neighbouring axes are the image's. Either way round, since its file may be turned.
bool covers_image(const Shape& shape, Size size) {
  for (std::size_t axis = 0; axis + 1 < shape.rank(); ++axis) {
    if ((shape[axis] == size.height && shape[axis + 1] == size.width) ||
        (shape[axis] == size.width && shape[axis + 1] == size.height)) {
      return true;
    }
  }
  return false;
}

bool has_colour_axis(const Shape& shape) {
  return shape.rank() == 3 && shape[2] > 1 && shape[2] <= max_channels;
}

/// An array with a name like "boxes" was declared to be an array, or it would be of that kind.
bool was_declared_array(const Field& field) {
  constexpr std::array<std::string_view, 5> usual = {"boxes", "keypoints", "mask", "masks",
                                                     "points"};
  return names_plain_array(field.name) ||
         (field.kind == Kind::array && contains(usual, last_part_of(field.name)));
}

Kind kind_of_array(const Field& field, const Array& array, const Field& photo) {
  const Shape& shape = array.shape();
  const bool is_empty_list = shape == Shape{0};
  if (shape.rank() < 2 && !is_empty_list) {
    return Kind::array;
  }
  if (names_corner_boxes(field.name) && (is_empty_list || (shape.rank() == 2 && shape[1] == 4))) {
    return Kind::boxes;
  }
  if (names_points(field.name) && (is_empty_list || shape.extents().back() == 2)) {
    return Kind::points;
  }
  const bool may_be_mask =
      names_mask(field.name) ||
      (names_labels(field.name) && !is_floating(array.dtype()) && !has_colour_axis(shape));
  const std::optional<Size> size =
      may_be_mask && !is_empty_list && shape.rank() <= 3 ? size_of_photo(photo) : std::nullopt;
  return size && covers_image(shape, *size) ? Kind::mask : Kind::array;
}

/// A lossy file holds no class numbers, so it stays the image that it was.
Kind kind_of_file(const Field& field) {
  const auto* picture = dynamic_cast<const Picture*>(field.encoded());
  if (picture == nullptr || is_lossy(picture->bytes())) {
    return Kind::image;
  }
  if (!picture->is_label_map(field.name)) {
    throw UsageError("cannot tell whether the colour picture in field '", field.name,
                     "' is a label map, which must not be blended; rename it to '", field.name,
                     ".mask' if it is, or else to '", field.name, ".image'");
  }
  return Kind::mask;
}

bool holds_pixel_positions(const Array& pairs, Size size) {
  if (pairs.dtype() == DType::float16 || pairs.dtype() == DType::bfloat16) {
    return false;
  }
  const Array numbers = converted<float>(pairs);
  const auto [least, greatest] = std::ranges::minmax(numbers.values<float>());
  return least >= 0 && greatest > 1 &&
         greatest <= static_cast<float>(std::max(size.height, size.width));
}

/// Why an array may be in pixels, or empty.
std::string_view suspicion_of(std::string_view name, const Array& array, Size size) {
  const Shape& shape = array.shape();
  if (shape.rank() < 2 || shape.element_count() == 0) {
    return {};
  }
  if (covers_image(shape, size)) {
    return "has the image's height and width";
  }
  if (names_mask(name) && shape[shape.rank() - 2] > 1 && shape[shape.rank() - 1] > 1) {
    return "is named like a mask";
  }
  const std::int64_t columns = shape.rank() == 2 ? shape[1] : 0;
  if (columns == 4 || (columns >= 2 && columns <= 6 && names_targets(name)) ||
      (shape.extents().back() == 2 && holds_pixel_positions(array, size))) {
    return "has the shape of boxes or points";
  }
  return {};
}

std::string_view suspicion_of(const Field& field, Size size) {
  const auto* array = std::get_if<Array>(&field.value);
  const bool is_number = array != nullptr && array->shape().rank() == 0;
  if (is_number ? names_coordinate(field.name) : names_geometry(field.name)) {
    return "is named like boxes, points or outlines";
  }
  // As a table has a list of objects.
  if (const auto* text = std::get_if<std::string>(&field.value);
      text != nullptr && text->starts_with("[{") &&
      (names_targets(field.name) || text->find("box\":") != std::string::npos)) {
    return "is JSON that may hold boxes";
  }
  if (const auto* list = std::get_if<std::vector<Array>>(&field.value)) {
    array = list->empty() ? nullptr : &list->front();
  }
  return array == nullptr ? std::string_view() : suspicion_of(field.name, *array, size);
}

/// As "boxes.colour" and "keypoints.mirror" do.
bool describes_follower(const Sample& sample, const Field& field) {
  const std::string_view group = group_of(field.name);
  const Field* owner = group.empty() ? nullptr : sample.find(group.substr(0, group.size() - 1));
  return owner != nullptr && follows_image(*owner);
}

void refuse_unmoved_object(const Field& field) {
  if (field.object()->holds_geometry()) {
    throw UsageError("field '", field.name, "' is a ", field.object()->type_name(),
                     " with boxes, masks or points, which would not move with the image; make ",
                     "them fields of their own first, with boxes as x0, y0, x1, y1, or leave it ",
                     "out with select");
  }
}

}  // namespace

bool may_have_targets(const Sample& sample) {
  using namespace std::string_view_literals;
  return std::ranges::any_of(sample.fields(), [](const Field& field) {
    if (field.kind == Kind::image) {
      return field.name != "image"sv || planar_pixels(field) != nullptr;
    }
    const auto* array = std::get_if<Array>(&field.value);
    return field.kind != Kind::array || array == nullptr || array->shape().rank() > 0 ||
           field.name != "label"sv;
  });
}

void interleave_images(Sample& sample) {
  for (Field& field : sample.fields()) {
    const Array* planes = planar_pixels(field);
    if (planes == nullptr) {
      continue;
    }
    const Shape& shape = planes->shape();
    const Array pixels({DType::uint8, {shape[1], shape[2], shape[0]}});
    const std::int64_t count = shape[1] * shape[2];
    const std::vector<std::int64_t> strides = planes->strides();
    for (std::int64_t channel = 0; channel < shape[0]; ++channel) {
      const std::uint8_t* from = planes->data() + channel * strides[0];
      for (std::int64_t pixel = 0; pixel < count; ++pixel) {
        pixels.data()[pixel * shape[0] + channel] = from[pixel * strides[2]];
      }
    }
    field.value = pixels;
  }
}

void recognize_targets(Sample& sample) {
  const auto photo = std::ranges::find_if(sample.fields(), is_photo);
  if (photo == sample.fields().end()) {
    return;
  }
  for (Field& field : sample.fields()) {
    const auto* array = std::get_if<Array>(&field.value);
    if (field.kind == Kind::array && array != nullptr && !was_declared_array(field)) {
      field.kind = kind_of_array(field, *array, *photo);
    } else if (field.kind == Kind::image && !is_photo(field)) {
      field.kind = kind_of_file(field);
    }
  }
}

void refuse_unmoved_targets(const Sample& sample, Size size) {
  for (const Field& field : sample.fields()) {
    if (field.kind == Kind::image || follows_image(field) || was_declared_array(field)) {
      continue;
    }
    if (field.kind == Kind::object) {
      refuse_unmoved_object(field);
    } else if (const std::string_view reason = suspicion_of(field, size);
               !reason.empty() && !describes_follower(sample, field)) {
      throw UsageError(
          "field '", field.name, "' ", reason, ", but would not move with the image. If it is in ",
          "pixels, declare its kind with kinds=, or rename it to end in .mask, .image, .points ",
          "(x, y) or .boxes (count x 4: x0, y0, x1, y1). If not, rename it to '", field.name,
          ".array', or leave it out with select or Only");
    }
  }
}

bool is_lossy(std::span<const std::uint8_t> file) {
  const std::string_view format = format_of(file);
  if (format != "WebP") {
    return format == "JPEG" || format == "AVIF";
  }
  const std::string_view chunks = text_of(file);
  for (std::size_t at = 12; at + 8 <= file.size();) {
    if (const std::string_view tag = chunks.substr(at, 4); tag == "VP8 " || tag == "VP8L") {
      return tag == "VP8 ";
    }
    const std::size_t size = __builtin_bswap32(load_big_endian(file.subspan(at + 4, 4)));
    at += 8 + size + size % 2;
  }
  return false;
}

bool ImageFile::is_label_map(std::string_view field) const {
  return (names_mask(field) || names_labels(field)) && !is_lossy(bytes()) &&
         (names_mask(field) || !has_colour_axis(decode_as_mask(nullptr, true).shape()));
}

std::string_view ImageFile::lossy_format() const {
  return is_lossy(bytes()) ? format_of(bytes()) : std::string_view();
}

}  // namespace stoker::image
