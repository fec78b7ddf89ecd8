#include <algorithm>
#include <map>

#include "support/support.h"

namespace stoker {
namespace {

// These come from numpy.random.Philox, with key (1, 0) and counter (0, 4, 3, 2).
TEST(Random, IsPhilox) {
  Random random({1, RandomUse::sample, 2, 3, 4});
  std::vector<std::uint64_t> drawn(5);
  std::ranges::generate(drawn, [&] { return random.bits(); });
  EXPECT_THAT(drawn, ElementsAre(0xcc210869188c4a21U, 0xffba3931f48465cdU, 0x353e66180fdff522U,
                                 0x8404cf2b0ec3cd11U, 0xaa271ff2614c0e59U));
}

// A change to these values changes every user's runs.
TEST(Random, DistributionsAndOrderArePinned) {
  Random random({1, RandomUse::sample, 2, 3, 4});
  EXPECT_EQ(random.uniform(), 0.7973790413457645);
  EXPECT_EQ(random.integer(-5, 1000), 489);
  EXPECT_THAT(column(collect(numbers(10).seed(1).shuffle().epoch(0))),
              ElementsAre(6, 7, 9, 0, 8, 1, 5, 3, 4, 2));
}

TEST(Permutation, IsABijectionAroundPowersOfTwo) {
  for (int power = 0; power <= 14; ++power) {
    for (const std::int64_t size : {(1 << power) - 1, 1 << power, (1 << power) + 1}) {
      const Permutation order(size, {7});
      std::vector<int> hits(size);
      for (std::int64_t position = 0; position < size; ++position) {
        ++hits.at(order(position));
      }
      EXPECT_EQ(std::ranges::count(hits, 1), size);
    }
  }
}

TEST(Permutation, MakesEveryOrderOfASmallSetEquallyLikely) {
  constexpr int orders = 24;
  constexpr int expected = 500;
  std::map<std::vector<std::int64_t>, int> counts;
  for (int epoch = 0; epoch < orders * expected; ++epoch) {
    const Permutation order(4, {1, RandomUse::shuffle, epoch});
    ++counts[{order(0), order(1), order(2), order(3)}];
  }
  double chi_square = 0;
  for (const auto& [order, count] : counts) {
    chi_square += (count - expected) * (count - expected) / double{expected};
  }
  EXPECT_EQ(counts.size(), orders);
  EXPECT_LT(chi_square, 49.7);  // The 99.9th percentile at 23 degrees of freedom.
}

}  // namespace
}  // namespace stoker
