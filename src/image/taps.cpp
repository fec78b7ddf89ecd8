#include "image/taps.h"

#include <algorithm>
#include <cstdlib>

namespace stoker::image {
namespace {

/// The triangle filter of one resize, in whole numbers: distances are counted in units of
/// 1 / (2 * output_length) input pixels, which makes every pixel centre exact.
class Triangle {
 public:
  Triangle(int input_length, int output_length)
      : input_(input_length), output_(output_length), radius_(2 * std::max(input_, output_)) {}

  /// The first input pixel with any weight, and the one after the last.
  int first(int pixel) const {
    const std::int64_t below = centre(pixel) - radius_ + output_;
    return static_cast<int>(below < 0 ? 0 : below / (2 * output_));
  }
  int end(int pixel) const { return static_cast<int>(input_) - first(mirror(pixel)); }

  std::int64_t height(int pixel, int input_pixel) const {
    return radius_ - std::abs((2 * std::int64_t{input_pixel} + 1) * output_ - centre(pixel));
  }

  /// No output pixel has more input pixels than this.
  int max_taps() const {
    return static_cast<int>(std::min(input_, (radius_ + output_ - 1) / output_));
  }

 private:
  std::int64_t centre(int pixel) const { return (2 * std::int64_t{pixel} + 1) * input_; }
  int mirror(int pixel) const { return static_cast<int>(output_) - 1 - pixel; }

  std::int64_t input_;
  std::int64_t output_;
  std::int64_t radius_;
};

/// Ties go to the even neighbour, which is the only rule that mirroring leaves unchanged.
std::int32_t share_of_one(std::int64_t part, std::int64_t whole) {
  const std::int64_t quotient = (part << weight_bits) / whole;
  const std::int64_t remainder = (part << weight_bits) % whole;
  return static_cast<std::int32_t>(quotient + (2 * remainder + quotient % 2 > whole ? 1 : 0));
}

/// Rounds the running sum and not each weight, so that rounding errors cannot add up.
void write_weights(const Triangle& filter, int pixel, int first, int end, std::int32_t* pairs) {
  std::int64_t total = 0;
  for (int input = first; input < end; ++input) {
    total += filter.height(pixel, input);
  }
  std::int64_t running = 0;
  std::int32_t given = 0;
  for (int tap = 0; tap < end - first; ++tap) {
    running += filter.height(pixel, first + tap);
    const std::int32_t weight = share_of_one(running, total) - given;
    pairs[tap / 2] |= weight << (16 * (tap % 2));
    given += weight;
  }
}

}  // namespace

void Taps::compute(int input_length, int output_length, int begin, int end, bool reversed) {
  const Triangle filter(input_length, output_length);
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
