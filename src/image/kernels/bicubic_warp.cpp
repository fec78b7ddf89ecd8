#include <algorithm>
#include <cmath>

#include "image/kernels/kernels.h"
#include "image/pixels.h"

namespace stoker::image {
namespace {

/// The four pixels around a position along one axis, and their weights by Keys's cubic with a = -1.
struct CubicTaps {
  CubicTaps(double position, int length) {
    const double before = std::floor(position - 0.5);
    const double x = position - 0.5 - before;
    weights = {((2 - x) * x - 1) * x, (x - 2) * x * x + 1, ((1 - x) * x + 1) * x, (x - 1) * x * x};
    for (int tap = 0; tap < 4; ++tap) {
      pixels[tap] = std::clamp(static_cast<int>(before) - 1 + tap, 0, length - 1);
    }
  }

  std::array<double, 4> weights{};
  std::array<int, 4> pixels{};
};

void sample_bicubic(const Pixels& input, Point at, std::uint8_t* output) {
  const CubicTaps across(at.x, input.size.width);
  const CubicTaps down(at.y, input.size.height);
  std::array<double, max_channels> sums{};
  for (int row = 0; row < 4; ++row) {
    for (int column = 0; column < 4; ++column) {
      const std::uint8_t* pixel = input.at(across.pixels[column], down.pixels[row]);
      const double weight = down.weights[row] * across.weights[column];
      for (int channel = 0; channel < input.channels; ++channel) {
        sums[channel] += weight * pixel[channel];
      }
    }
  }
  for (int channel = 0; channel < input.channels; ++channel) {
    output[channel] = static_cast<std::uint8_t>(std::lround(std::clamp(sums[channel], 0.0, 255.0)));
  }
}

}  // namespace

Array warped_bicubic(const Array& pixels, const Affine& back, Size size, const FillColor& fill) {
  const Pixels input = pixels_of(pixels);
  Array result({DType::uint8, {size.height, size.width, input.channels}});
  std::uint8_t* output = result.data();
  for (int row = 0; row < size.height; ++row) {
    for (int column = 0; column < size.width; ++column, output += input.channels) {
      const Point at = back({column + 0.5, row + 0.5});
      if (at.x >= 0 && at.x < input.size.width && at.y >= 0 && at.y < input.size.height) {
        sample_bicubic(input, at, output);
      } else {
        std::copy_n(fill.levels.begin(), input.channels, output);
      }
    }
  }
  return result;
}

}  // namespace stoker::image
