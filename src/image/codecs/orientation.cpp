#include "image/codecs/orientation.h"

#include <optional>

#include "base/lists.h"

namespace stoker::image {
namespace {

constexpr unsigned orientation_tag = 0x0112;
constexpr unsigned short_type = 3;
constexpr std::size_t exif_entry_size = 12;

/// A number from TIFF data in its own byte order, or 0 if it lies outside.
unsigned number_at(Bytes tiff, std::size_t offset, std::size_t size) {
  if (offset + size > tiff.size()) {
    return 0;
  }
  const std::uint32_t big_endian = load_big_endian(tiff.subspan(offset, size));
  return tiff[0] == 'M' ? big_endian : __builtin_bswap32(big_endian) >> (32 - 8 * size);
}

std::optional<unsigned> value_in_exif(Bytes exif) {
  if (text_of(exif).starts_with(exif_prefix)) {
    exif = exif.subspan(exif_prefix.size());
  }
  if (number_at(exif, 2, 2) != 42) {
    return std::nullopt;
  }
  const std::size_t directory = number_at(exif, 4, 4);
  const std::size_t entries = number_at(exif, directory, 2);
  for (std::size_t index = 0; index < entries; ++index) {
    const std::size_t entry = directory + 2 + index * exif_entry_size;
    if (number_at(exif, entry, 2) == orientation_tag) {
      const bool is_short = number_at(exif, entry + 2, 2) == short_type;
      return number_at(exif, entry + 8, is_short ? 2 : 4);
    }
  }
  return std::nullopt;
}

/// The property is an attribute or an element. Like Pillow, this relies on its customary prefix.
unsigned value_in_xmp(std::string_view xmp) {
  for (const std::string_view start : {"tiff:Orientation=\"", "tiff:Orientation>"}) {
    if (const std::size_t found = xmp.find(start);
        found != std::string_view::npos && found + start.size() < xmp.size()) {
      return xmp[found + start.size()] - '0';
    }
  }
  return 0;
}

}  // namespace

Orientation::Orientation(unsigned exif_value)
    : swap_(exif_value >= 5 && exif_value <= 8),
      mirror_x_(exif_value == 2 || exif_value == 3 || exif_value == 7 || exif_value == 8),
      mirror_y_(exif_value == 3 || exif_value == 4 || exif_value == 6 || exif_value == 7) {}

Orientation Orientation::from_metadata(Bytes exif, Bytes xmp) {
  const std::optional<unsigned> value = value_in_exif(exif);
  return Orientation(value ? *value : value_in_xmp(text_of(xmp)));
}

Size Orientation::upright_size(Size stored) const {
  return swap_ ? Size(stored.width, stored.height) : stored;
}

Rect Orientation::stored_region(Rect upright, Size stored) const {
  Rect region = swap_ ? Rect{upright.y, upright.x, upright.height, upright.width} : upright;
  if (mirror_x_) {
    region.x = stored.width - region.x - region.width;
  }
  if (mirror_y_) {
    region.y = stored.height - region.y - region.height;
  }
  return region;
}

Pixels Orientation::turn(const Pixels& stored) const {
  if (*this == Orientation()) {
    return stored;
  }
  const std::ptrdiff_t channels = stored.channels;
  const std::uint8_t* corner =
      stored.at(mirror_x_ ? stored.size.width - 1 : 0, mirror_y_ ? stored.size.height - 1 : 0);
  std::ptrdiff_t step_x = mirror_x_ ? -channels : channels;
  std::ptrdiff_t step_y = mirror_y_ ? -stored.stride : stored.stride;
  if (swap_) {
    std::swap(step_x, step_y);
  }
  thread_local Scratch<std::uint8_t> scratch;
  const Size size = upright_size(stored.size);
  std::uint8_t* output = scratch.get(channels * size.width * size.height);
  const Pixels upright{output, size, stored.channels, channels * size.width};
  for (int y = 0; y < size.height; ++y) {
    for (int x = 0; x < size.width; ++x) {
      const std::uint8_t* pixel = corner + y * step_y + x * step_x;
      for (int channel = 0; channel < channels; ++channel) {
        *output++ = pixel[channel];
      }
    }
  }
  return upright;
}

Array Orientation::turn(const Array& stored) const {
  if (*this == Orientation()) {
    return stored;
  }
  std::vector<std::int64_t> extents = list_of(stored.shape().extents());
  const Size size(static_cast<int>(extents[0]), static_cast<int>(extents[1]));
  // Each byte of a pixel moves as a channel would.
  const std::ptrdiff_t stride = std::ssize(stored.bytes()) / size.height;
  const Pixels upright =
      turn(Pixels{stored.data(), size, static_cast<int>(stride / size.width), stride});
  extents[0] = upright.size.height;
  extents[1] = upright.size.width;
  return Array::from_bytes({stored.dtype(), Shape(extents)}, upright.data, stored.bytes().size());
}

Orientation Orientation::inverse() const {
  Orientation result = *this;
  if (swap_) {
    std::swap(result.mirror_x_, result.mirror_y_);
  }
  return result;
}

}  // namespace stoker::image
