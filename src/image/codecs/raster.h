#pragma once

#include <vector>

#include "image/pixels.h"

namespace stoker::image {

/// The numbers that an image file stores, before they are taken for colours.
struct Raster {
  /// Allocates, without initializing.
  Raster(Size size, int channels, int bits = 8);
  /// Shares the result of `as_image`.
  explicit Raster(const Array& image);

  Size size() const;
  int channels() const { return static_cast<int>(samples.shape()[2]); }
  std::uint8_t* row(int y) const { return samples.data() + y * stride(); }
  std::ptrdiff_t stride() const;
  /// Whether the samples are, as they stand, what they mean in that type.
  bool is_plain(DType dtype) const;

  /// Height x width x channels: indices, grey or RGB, perhaps with alpha, or bands. Any type but
  /// uint8 and uint16 holds measurements, which have no white, palette or alpha.
  Array samples;
  /// White, or the last index. No sample is greater.
  int max_level;
  /// If there is one, the first channel holds indices. Those beyond its end are black.
  std::vector<Rgb> palette;
  /// Whether 16 bits become 8 by rounding, and not by their high byte.
  bool rounds = false;
  /// Whether 0 is white.
  bool is_inverted = false;
  /// Whether every channel counts, and none is alpha.
  bool has_bands = false;
};

inline DType level_type(int bits) { return bits > 8 ? DType::uint16 : DType::uint8; }

/// A region as grey, RGB or bands, with levels that span uint8 or uint16. It may share the raster's
/// memory. Measurements can only be had whole and in their own type; all else is a UsageError.
Array colors_of(const Raster& raster, const Rect& region, DType dtype);

/// Spreads `count` numbers of 1 to 8 bits, packed from the high bit down, over a byte each.
void unpack_bits(const std::uint8_t* input, int bits, std::ptrdiff_t count, std::uint8_t* output);

bool is_grey(const std::vector<Rgb>& palette);

}  // namespace stoker::image
