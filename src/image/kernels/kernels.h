#pragma once

#include <cstdint>
#include <span>

#include "image/fusion/move.h"

/// SIMD kernels over uint8 arrays of height x width x channels. All instruction sets give the same
/// bytes. Where torchvision cuts fractions off, so do they.
namespace stoker::image {

/// Each level becomes level * scale + offset.
void scale_levels(const Array& pixels, float scale, float offset);

/// These take RGB. The grey of a pixel is its luma, rounded down.
double mean_grey(const Array& pixels);
void scale_saturation(const Array& pixels, float factor);
/// By a share of the colour circle, from -0.5 to 0.5.
void shift_hue(const Array& pixels, float shift);

/// Each level becomes gain * (the sum under `taps` along both axes) + own * level + offset.
struct Convolution {
  /// An odd number of them. The image is mirrored at its edges.
  std::span<const float> taps;
  float gain = 1;
  float own = 0;
  float offset = 0.5;
  /// If there are any, they replace `taps` along the vertical axis.
  std::span<const float> vertical_taps = {};
};
Array convolved(const Array& pixels, const Convolution& convolution);

/// An image of `size`, whose pixel centres `back` maps into `pixels`. Nearest, bilinear or bicubic.
Array warped(const Array& pixels, const Affine& back, Size size, Interpolation interpolation,
             const FillColor& fill);

/// The last of those, as Pillow computes it, in plain code.
Array warped_bicubic(const Array& pixels, const Affine& back, Size size, const FillColor& fill);

}  // namespace stoker::image
