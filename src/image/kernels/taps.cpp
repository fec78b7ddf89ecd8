#include "image/kernels/taps.h"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <numbers>

namespace stoker::image {
namespace {

/// How many pixels wide a filter is, before shrinking stretches it.
std::int64_t width_of_filter(Interpolation interpolation) {
  constexpr std::array<std::int64_t, 8> widths = {2, 2, 4, 1, 2, 6, 2, 4};
  return widths.at(static_cast<std::size_t>(interpolation));
}

double sinc(double x) {
  return x == 0 ? 1 : std::sin(std::numbers::pi * x) / (std::numbers::pi * x);
}

/// The height of a curved filter, `x` pixels from its middle.
double curve_of(Interpolation interpolation, double x) {
  switch (interpolation) {
    case Interpolation::bicubic:  // Keys's cubic with a = -0.5, as in Pillow.
      return x < 1 ? (1.5 * x - 2.5) * x * x + 1 : ((-0.5 * x + 2.5) * x - 4) * x + 2;
    case Interpolation::bicubic_aliased:  // With a = -0.75, as in PyTorch.
      return x < 1   ? (1.25 * x - 2.25) * x * x + 1
             : x < 2 ? ((-0.75 * x + 3.75) * x - 6) * x + 3
                     : 0;
    case Interpolation::hamming:
      return sinc(x) * (0.54 + 0.46 * std::cos(std::numbers::pi * x));
    case Interpolation::lanczos:
      return sinc(x) * sinc(x / 3);
    default:
      return 1;
  }
}

/// The filter of one resize, in whole numbers: distances are counted in units of
/// 1 / (2 * output_length) input pixels, which makes every pixel centre exact.
class Filter {
 public:
  Filter(int input_length, int output_length, Interpolation interpolation, Reduction reduction)
      : input_(input_length),
        count_((input_length + reduction.lead + reduction.factor - 1) / reduction.factor),
        spacing_(2 * std::int64_t{reduction.factor} * output_length),
        origin_(std::int64_t{reduction.factor - 2 * reduction.lead} * output_length),
        interpolation_(interpolation),
        radius_(width_of_filter(interpolation) * (is_antialiased(interpolation)
                                                      ? std::max(input_length, output_length)
                                                      : output_length)) {}

  /// The first input pixel with any weight, and the one after the last.
  int first(int pixel) const {
    const std::int64_t below = centre(pixel) + (is_nearest() ? spacing_ / 2 : spacing_ - radius_);
    return static_cast<int>(std::max<std::int64_t>(below, 0) / spacing_);
  }
  int end(int pixel) const {
    const int far_edge = interpolation_ == Interpolation::box ? 1 : 0;
    return is_nearest() ? first(pixel) + 1 : count_below(centre(pixel) + radius_ + far_edge);
  }

  std::int64_t height(int pixel, int input_pixel) const {
    const std::int64_t distance = std::abs(input_pixel * spacing_ - centre(pixel));
    if (interpolation_ == Interpolation::bilinear ||
        interpolation_ == Interpolation::bilinear_aliased) {
      return radius_ - distance;
    }
    std::int64_t sum = curved_height(distance);
    // PyTorch repeats the pixel at the edge, where Pillow leaves out what lies beyond.
    for (int beyond = 1; beyond <= 2 && interpolation_ == Interpolation::bicubic_aliased;
         ++beyond) {
      if (input_pixel == 0) {
        sum += curved_height(std::abs(-beyond * spacing_ - centre(pixel)));
      }
      if (input_pixel == count_ - 1) {
        sum += curved_height(std::abs((input_pixel + beyond) * spacing_ - centre(pixel)));
      }
    }
    return sum;
  }

  /// No output pixel has more input pixels than this.
  int max_taps() const { return is_nearest() ? 1 : count_below(2 * radius_); }

 private:
  bool is_nearest() const { return interpolation_ == Interpolation::nearest; }
  std::int64_t curved_height(std::int64_t distance) const {
    const double reach = static_cast<double>(width_of_filter(interpolation_)) / 2;
    const double x = reach * static_cast<double>(distance) / static_cast<double>(radius_);
    return std::llround(0x1p20 * curve_of(interpolation_, x));
  }
  /// From the centre of the first input pixel.
  std::int64_t centre(int pixel) const { return (2 * std::int64_t{pixel} + 1) * input_ - origin_; }
  int count_below(std::int64_t distance) const {
    return static_cast<int>(std::min(count_, (distance + spacing_ - 1) / spacing_));
  }

  std::int64_t input_;
  /// The input pixels as they are once reduced: how many, how far apart, and the first's centre.
  std::int64_t count_;
  std::int64_t spacing_;
  std::int64_t origin_;
  Interpolation interpolation_;
  std::int64_t radius_;
};

/// Ties go to the even neighbour, which is the only rule that mirroring leaves unchanged.
std::int32_t share_of_one(std::int64_t part, std::int64_t whole) {
  const std::int64_t sign = part < 0 ? -1 : 1;
  part *= sign;
  const std::int64_t quotient = (part << weight_bits) / whole;
  const std::int64_t remainder = (part << weight_bits) % whole;
  return static_cast<std::int32_t>(sign *
                                   (quotient + (2 * remainder + quotient % 2 > whole ? 1 : 0)));
}

/// Rounds the running sum and not each weight, so that rounding errors cannot add up.
void write_weights(const Filter& filter, int pixel, int first, int end, std::int32_t* pairs) {
  std::int64_t total = 0;
  for (int input = first; input < end; ++input) {
    total += filter.height(pixel, input);
  }
  std::int64_t running = 0;
  std::int32_t given = 0;
  for (int tap = 0; tap < end - first; ++tap) {
    running += filter.height(pixel, first + tap);
    const std::int32_t weight =
        (running == total ? 1 << weight_bits : share_of_one(running, total)) - given;
    pairs[tap / 2] |= (weight & 0xFFFF) << (16 * (tap % 2));
    given += weight;
  }
}

}  // namespace

void Taps::compute(int input_length, int output_length, int begin, int end, bool reversed,
                   Interpolation interpolation, Reduction reduction) {
  const Filter filter(input_length, output_length, interpolation, reduction);
  input_begin = filter.first(begin);
  input_end = filter.end(end - 1);
  pairs = (filter.max_taps() + 1) / 2;
  first.resize(end - begin);
  weights.assign(first.size() * pairs, 0);
  for (int pixel = begin; pixel < end; ++pixel) {
    const std::size_t slot = reversed ? end - 1 - pixel : pixel - begin;
    const int first_input = filter.first(pixel);
    first[slot] = first_input - input_begin;
    write_weights(filter, pixel, first_input, filter.end(pixel), &weights[slot * pairs]);
  }
}

}  // namespace stoker::image
