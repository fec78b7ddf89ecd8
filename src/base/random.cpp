#include "stoker/base/random.h"

#include <Random123/philox.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <numbers>
#include <optional>
#include <tuple>

#include "stoker/base/error.h"

namespace stoker {
namespace {

// A Feistel network over very few bits mixes badly, so tiny sets are ordered within a larger one.
constexpr unsigned min_half_bits = 3;

// The output function of SplitMix64: every input bit affects every output bit.
std::uint64_t mix(std::uint64_t value) {
  value = (value ^ (value >> 30)) * 0xbf58476d1ce4e5b9;
  value = (value ^ (value >> 27)) * 0x94d049bb133111eb;
  return value ^ (value >> 31);
}

auto parts_of(const RandomKey& key) {
  return std::tie(key.seed, key.use, key.epoch, key.position, key.stage);
}

/// The logarithm of a gamma variate, by Marsaglia and Tsang's method. For a small shape the variate
/// itself would often be too small for a double.
double log_gamma_variate(Random& random, double shape) {
  const double boost = shape < 1 ? std::log(1 - random.uniform()) / shape : 0;
  const double centre = (shape < 1 ? shape + 1 : shape) - 1.0 / 3;
  while (true) {
    const double normal = random.normal();
    const double cube = std::pow(1 + normal / std::sqrt(9 * centre), 3);
    if (cube > 0 && std::log(1 - random.uniform()) <
                        normal * normal / 2 + centre * (1 - cube + std::log(cube))) {
      return std::log(centre * cube) + boost;
    }
  }
}

}  // namespace

double Random::normal() {
  const double radius = std::sqrt(-2 * std::log(1 - uniform()));
  return radius * std::cos(uniform(0, 2 * std::numbers::pi));
}

double Random::beta(double alpha, double beta) {
  if (!(alpha > 0 && beta > 0 && std::isfinite(alpha + beta))) {
    throw UsageError("Random::beta: the shapes must be above 0, not ", alpha, " and ", beta);
  }
  const double first = log_gamma_variate(*this, alpha);
  return 1 / (1 + std::exp(log_gamma_variate(*this, beta) - first));
}

std::uint64_t Random::bits() {
  const std::uint64_t slot = drawn_ % block_.size();
  if (slot == 0) {
    const r123::Philox4x64::ctr_type counter = {
        {drawn_ / block_.size(), static_cast<std::uint64_t>(key_.stage),
         static_cast<std::uint64_t>(key_.position), static_cast<std::uint64_t>(key_.epoch)}};
    const r123::Philox4x64::key_type key = {{key_.seed, static_cast<std::uint64_t>(key_.use)}};
    const auto block = r123::Philox4x64()(counter, key);
    std::copy(block.begin(), block.end(), block_.begin());
  }
  ++drawn_;
  return block_[slot];
}

double Random::uniform(double low, double high) {
  return low + (high - low) * (static_cast<double>(bits() >> 11) * 0x1p-53);
}

std::int64_t Random::integer(std::int64_t low, std::int64_t high) {
  if (low >= high) {
    throw UsageError("Random::integer: expected low < high, got ", low, " and ", high);
  }
  const std::uint64_t range = static_cast<std::uint64_t>(high) - static_cast<std::uint64_t>(low);
  // The lowest 2^64 mod range values would make small results likelier.
  const std::uint64_t rejected = (0 - range) % range;
  std::uint64_t value = bits();
  while (value < rejected) {
    value = bits();
  }
  return static_cast<std::int64_t>(static_cast<std::uint64_t>(low) + value % range);
}

Permutation::Permutation(std::int64_t size, const RandomKey& key)
    : size_(size),
      half_bits_(std::max(
          min_half_bits,
          static_cast<unsigned>(std::bit_width(std::max<std::uint64_t>(size_, 1) - 1) + 1) / 2)) {
  // A shuffle makes the same one again for each sample.
  thread_local std::optional<RandomKey> last_key;
  thread_local decltype(round_keys_) last_round_keys;
  if (!last_key || parts_of(*last_key) != parts_of(key)) {
    Random random(key);
    std::ranges::generate(last_round_keys, [&] { return random.bits(); });
    last_key = key;
  }
  round_keys_ = last_round_keys;
}

std::int64_t Permutation::operator()(std::int64_t position) const {
  auto value = static_cast<std::uint64_t>(position);
  if (value >= size_) {
    throw UsageError("position ", position, " is out of range for a permutation of ", size_);
  }
  // `scramble` permutes a power of four. Following its cycle until it returns below the size
  // permutes the smaller set.
  do {
    value = scramble(value);
  } while (value >= size_);
  return static_cast<std::int64_t>(value);
}

std::uint64_t Permutation::scramble(std::uint64_t value) const {
  const std::uint64_t mask = (std::uint64_t{1} << half_bits_) - 1;
  std::uint64_t left = value >> half_bits_;
  std::uint64_t right = value & mask;
  for (const std::uint64_t round_key : round_keys_) {
    left = (left + mix(right ^ round_key)) & mask;
    std::swap(left, right);
  }
  return (left << half_bits_) | right;
}

}  // namespace stoker
