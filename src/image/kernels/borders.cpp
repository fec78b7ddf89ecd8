#include "image/kernels/borders.h"

#include <algorithm>
#include <cstdlib>

#include "base/values/elements.h"

namespace stoker::image {
namespace {

/// The colour as one pixel of an image of this type, in which 255 is still white if it has 16 bits.
Array pixel_of_color(const FillColor& color, DType dtype, std::int64_t channels) {
  check_fill(color, static_cast<int>(channels));
  Array pixel({dtype, {channels}});
  with_element_type(dtype, [&]<typename T>(T /*zero*/) {
    const std::int64_t scale = dtype == DType::uint16 ? 65535 / 255 : 1;
    for (std::int64_t channel = 0; channel < channels; ++channel) {
      pixel.values<T>()[channel] =
          static_cast<T>(color.levels[color.is_grey() ? 0 : channel] * scale);
    }
  });
  return pixel;
}

}  // namespace

int folded(int at, int length, PaddingMode mode) {
  if (mode == PaddingMode::reflect) {
    const int period = std::max(2 * length - 2, 1);
    const int within = std::abs(at) % period;
    return within < length ? within : period - within;
  }
  if (mode == PaddingMode::symmetric) {
    const int within = (at < 0 ? -at - 1 : at) % (2 * length);
    return within < length ? within : 2 * length - 1 - within;
  }
  return std::clamp(at, 0, length - 1);
}

void check_fill(const FillColor& color, int channels) {
  if (!color.is_grey() && color.channels != channels) {
    throw DataError("fill has levels for ", color.channels, " channels, but the image has ",
                    channels);
  }
}

Array with_border(const Array& pixels, const Rect& region, const Fill& fill) {
  const auto height = static_cast<int>(pixels.shape()[0]);
  const auto width = static_cast<int>(pixels.shape()[1]);
  const bool is_constant = fill.mode == PaddingMode::constant;
  const Array color =
      pixel_of_color(is_constant ? fill.color : FillColor(), pixels.dtype(), pixels.shape()[2]);
  const std::ptrdiff_t step = std::ssize(color.bytes());
  Array result({pixels.dtype(), {region.height, region.width, pixels.shape()[2]}});
  std::uint8_t* output = result.data();
  const int end = region.x + region.width;
  for (int y = region.y; y < region.y + region.height; ++y) {
    const std::uint8_t* row = pixels.data() + step * width * folded(y, height, fill.mode);
    const bool has_row = !is_constant || (y >= 0 && y < height);
    for (int x = region.x; x < end;) {
      const bool is_inside = has_row && x >= 0 && x < width;
      const int run = is_inside ? std::min(width, end) - x : 1;
      const std::uint8_t* from =
          is_constant && !is_inside ? color.data() : row + step * folded(x, width, fill.mode);
      output = std::copy_n(from, run * step, output);
      x += run;
    }
  }
  return result;
}

}  // namespace stoker::image
