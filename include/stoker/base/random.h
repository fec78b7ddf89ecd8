#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace stoker {

/// Keeps apart the generators that share a seed. The numbers are part of every run's results.
enum class RandomUse : std::uint8_t {
  sample = 0,
  batch = 1,
  shuffle = 2,
  split = 3,
  step = 4,
  source = 5,
  collate = 6,
  /// For the global generators of another language's libraries.
  globals = 7,
  nesting = 8,
  mix = 9,
  balance = 10,
  evaluation = 11,
};

/// Everything that a generator's numbers depend on.
struct RandomKey {
  std::uint64_t seed = 0;
  RandomUse use = RandomUse::sample;
  std::int64_t epoch = 0;
  std::int64_t position = 0;
  std::int64_t stage = 0;
};

/// A counter-based generator (Philox 4x64-10): making one costs nothing, and its numbers are a
/// function of its key on every platform. Draw with these members and not with the standard
/// library's distributions, whose results differ between implementations.
class Random {
 public:
  explicit Random(const RandomKey& key) : key_(key) {}

  std::uint64_t bits();
  /// Uniform in [low, high).
  double uniform(double low = 0, double high = 1);
  /// Uniform among low, ..., high - 1.
  std::int64_t integer(std::int64_t low, std::int64_t high);
  bool chance(double probability) { return uniform() < probability; }
  /// With mean 0 and deviation 1.
  double normal();
  /// The beta distribution, for `alpha` and `beta` above 0.
  double beta(double alpha, double beta);

 private:
  RandomKey key_;
  std::uint64_t drawn_ = 0;
  std::array<std::uint64_t, 4> block_{};
};

/// A random order of 0, ..., size - 1 that needs no table: any entry is computed on its own.
class Permutation {
 public:
  Permutation(std::int64_t size, const RandomKey& key);
  std::int64_t operator()(std::int64_t position) const;

 private:
  std::uint64_t scramble(std::uint64_t value) const;

  std::uint64_t size_;
  unsigned half_bits_;
  std::array<std::uint64_t, 8> round_keys_{};
};

}  // namespace stoker
