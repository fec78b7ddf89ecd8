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

  /// Height x width x channels, as uint8 or uint16: indices, grey or RGB, perhaps with alpha.
  Array samples;
  /// White, or the last index. No sample is greater.
  int max_level;
  /// If there is one, the first channel holds indices. Those beyond its end are black.
  std::vector<Rgb> palette;
  /// Whether 16 bits become 8 by rounding, and not by their high byte.
  bool rounds = false;
};

/// A region as grey or RGB, with levels that span uint8 or uint16.
Array colors_of(const Raster& raster, const Rect& region, DType dtype);

/// Spreads `count` numbers of 1 to 8 bits, packed from the high bit down, over a byte each.
void unpack_bits(const std::uint8_t* input, int bits, std::ptrdiff_t count, std::uint8_t* output);

bool is_grey(const std::vector<Rgb>& palette);

}  // namespace stoker::image
