#include "image/codecs/coefficients/overflow.h"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace stoker::image::coefficients {
namespace {

/// The transform keeps a block's norm, so below this no sum leaves the SIMD code's 16 bits.
constexpr int max_norm = 2000;
/// From 512 levels off mid-grey the plain code wraps around, where the SIMD code clamps.
constexpr int max_excursion = 500;

using Dequantized = std::array<std::int16_t, block_size>;

/// How far from mid-grey a sample gets, by the definition of the transform.
double excursion_of(const Dequantized& values) {
  static const std::array<double, block_size> waves = [] {
    std::array<double, block_size> table{};
    for (int at = 0; at < block_size; ++at) {
      const int position = at / block_side;
      const int frequency = at % block_side;
      table[at] = frequency == 0
                      ? std::sqrt(0.125)
                      : std::cos((2 * position + 1) * frequency * std::numbers::pi / 16) / 2;
    }
    return table;
  }();
  std::array<double, block_size> samples{};
  std::ranges::copy(values, samples.begin());
  for (int pass = 0; pass < 2; ++pass) {  // Each transforms the rows, and writes them as columns.
    std::array<double, block_size> next{};
    for (int at = 0; at < block_size; ++at) {
      for (int frequency = 0; frequency < block_side; ++frequency) {
        next[at] += waves[at / block_side * block_side + frequency] *
                    samples[at % block_side * block_side + frequency];
      }
    }
    samples = next;
  }
  const auto [least, greatest] = std::ranges::minmax(samples);
  return std::max(-least, greatest);
}

}  // namespace

bool is_in_range(std::span<const std::int16_t, block_size> block) {
  int outside = 0;
  for (const std::int16_t value : block) {
    outside += value > max_coefficient || value < -max_coefficient ? 1 : 0;
  }
  return outside == (block[0] == -max_coefficient - 1 ? 1 : 0);
}

bool may_overflow(std::span<const std::int16_t, block_size> block,
                  std::span<const std::uint16_t, block_size> steps) {
  Dequantized values{};
  int energy = 0;
  for (int at = 0; at < block_size; ++at) {
    values[at] = static_cast<std::int16_t>(std::clamp(block[at] * steps[at], -max_norm, max_norm));
    energy += values[at] * values[at];
  }
  // The detail moves no sample further than its norm, which settles nearly every block.
  const double bound = std::abs(values[0]) / 8.0 + std::sqrt(energy - values[0] * values[0]);
  return energy >= max_norm * max_norm ||
         (bound > max_excursion && excursion_of(values) > max_excursion);
}

}  // namespace stoker::image::coefficients
