#include <algorithm>
#include <numeric>
#include <set>

#include "support/support.h"

namespace stoker {
namespace {

TEST(Lanes, EachSampleComesOnceAndRanksDivideTheSameBatches) {
  check_property([] {
    const int size = pick(1, 300);
    const int batch = pick(1, 24);
    const ShuffleOptions options{
        .buffer = pick(1, 100), .block = pick(1, 20), .lanes = pick(1, 30)};
    const DataFlow flow = numbers(size).seed(pick(0, 9)).shuffle(options).batch(batch);
    const std::vector<Sample> whole = collect(flow.epoch(1));
    std::vector<std::int64_t> ids = column(whole);
    std::ranges::sort(ids);
    EXPECT_EQ(ids, column(collect(numbers(size))));

    const int ranks = pick(2, 3);
    std::vector<std::vector<std::int64_t>> joined(whole.size());
    for (int rank = 0; rank < ranks; ++rank) {
      std::size_t step = 0;
      for (const Sample& slice : flow.shard(rank, ranks).epoch(1)) {
        for (const std::int64_t id : slice.count() > 0 ? column({slice}) : column({})) {
          joined.at(step).push_back(id);
        }
        ++step;
      }
    }
    for (std::size_t step = 0; step < whole.size(); ++step) {
      EXPECT_EQ(joined[step], column({whole[step]}));
    }
  });
}

TEST(Lanes, ARankReadsWholeBlocksAndOthersInEachEpoch) {
  const DataFlow shuffled = numbers(6400).shuffle({.block = 50, .lanes = 8});
  for (const DataFlow& flow : {shuffled, shuffled.batch(32)}) {
    std::vector<std::set<std::int64_t>> epochs;
    for (const int epoch : {0, 1}) {
      const std::vector<std::int64_t> ids = column(collect(flow.shard(1, 4).epoch(epoch)));
      const std::set<std::int64_t>& own = epochs.emplace_back(ids.begin(), ids.end());
      const auto starts_a_run = [&](std::int64_t id) { return !own.contains(id - 1); };
      EXPECT_EQ(own.size(), 1600);
      EXPECT_LE(std::ranges::count_if(own, starts_a_run), 1600 / 50 + 1);
    }
    const auto is_in_both = [&](std::int64_t id) { return epochs[1].contains(id); };
    EXPECT_LT(std::ranges::count_if(epochs[0], is_in_both), 800);
  }
}

// Saved positions and runs depend on it.
TEST(Lanes, TheOrderIsPinned) {
  const DataFlow flow = numbers(22).seed(1).shuffle({.buffer = 12, .block = 3, .lanes = 2});
  EXPECT_THAT(
      column(collect(flow.batch(5).epoch(0))),
      ElementsAre(12, 10, 15, 14, 6, 18, 16, 3, 2, 5, 11, 17, 1, 4, 19, 8, 13, 21, 20, 0, 7, 9));
}

TEST(Lanes, RefuseWhatWouldMoveSamplesToOtherRows) {
  const DataFlow flow = numbers(100).shuffle({.block = 5, .lanes = 4});
  EXPECT_THAT(error_of<UsageError>([&] { return flow.take(10); }), HasSubstr("before the shuffle"));
  EXPECT_THAT(error_of<UsageError>([&] { return flow.repeat(); }), HasSubstr("before the shuffle"));
  EXPECT_THAT(error_of<UsageError>([] { return numbers(9).shuffle({.lanes = 4}); }),
              HasSubstr("block"));
  EXPECT_NE(flow.batch(8).describe(), numbers(100).shuffle({.block = 5}).batch(8).describe());
}

}  // namespace
}  // namespace stoker
