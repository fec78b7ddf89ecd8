#include "image/kernels/taps.h"

#include <algorithm>
#include <cmath>
#include <cstdlib>

namespace stoker::image {
namespace {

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
        radius_((interpolation == Interpolation::bicubic ? 4 : 2) *
                std::int64_t{std::max(input_length, output_length)}) {}

  /// The first input pixel with any weight, and the one after the last.
  int first(int pixel) const {
    const std::int64_t below = centre(pixel) + (is_nearest() ? spacing_ / 2 : spacing_ - radius_);
    return static_cast<int>(std::max<std::int64_t>(below, 0) / spacing_);
  }
  int end(int pixel) const {
    return is_nearest() ? first(pixel) + 1 : count_below(centre(pixel) + radius_);
  }

  std::int64_t height(int pixel, int input_pixel) const {
    const std::int64_t distance = std::abs(input_pixel * spacing_ - centre(pixel));
    if (interpolation_ != Interpolation::bicubic) {
      return radius_ - distance;
    }
    // Keys's cubic with a = -0.5, as in Pillow.
    const double x = 2 * static_cast<double>(distance) / static_cast<double>(radius_);
    return std::llround(0x1p20 *
                        (x < 1 ? (1.5 * x - 2.5) * x * x + 1 : ((-0.5 * x + 2.5) * x - 4) * x + 2));
  }

  /// No output pixel has more input pixels than this.
  int max_taps() const { return is_nearest() ? 1 : count_below(2 * radius_); }

 private:
  bool is_nearest() const { return interpolation_ == Interpolation::nearest; }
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
    const std::int32_t weight = share_of_one(running, total) - given;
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
