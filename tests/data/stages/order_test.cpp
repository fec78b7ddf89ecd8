#include <algorithm>
#include <set>

#include "support/support.h"

namespace stoker {
namespace {

Sample add_draw(Sample sample, Random& random) {
  sample.set({"draw", random.integer(0, 1LL << 60)});
  return sample;
}

std::vector<std::int64_t> sorted(std::vector<std::int64_t> values) {
  std::ranges::sort(values);
  return values;
}

/// A shuffled and augmented flow of any small size, batched or not.
DataFlow any_flow() {
  const DataFlow flow = numbers(pick(0, 40)).seed(pick(0, 5)).shuffle().map(add_draw);
  const int batch_size = pick(0, 9);
  return batch_size == 0 ? flow : flow.batch(batch_size, {.drop_last = pick(0, 1) == 1});
}

TEST(Order, EachLoopIsTheNextEpochAndViewsArePure) {
  const DataFlow flow = numbers(50).seed(3).shuffle().batch(8);
  const auto second = collect(flow.epoch(1));
  const auto first = collect(flow);
  EXPECT_EQ(first, collect(flow.epoch(0)));
  EXPECT_EQ(collect(flow), second);
  EXPECT_NE(first, second);
  EXPECT_EQ(sorted(column(second)), column(collect(numbers(50))));
  EXPECT_NE(first, collect(flow.seed(4)));
  flow.begin();  // A loop that is left early still uses up its epoch.
  EXPECT_EQ(collect(flow), collect(flow.epoch(3)));
}

TEST(Order, TheFirstShuffledBatchOfASortedSourceSpansItsClasses) {
  std::set<std::int64_t> classes;
  for (const std::int64_t id : column({*numbers(10'000).shuffle().batch(128).begin()})) {
    classes.insert(id / 1000);
  }
  EXPECT_EQ(classes.size(), 10);
}

TEST(Order, ThreadsAndDepthChangeNothingAndSizeIsExact) {
  check_property([] {
    const DataFlow flow = any_flow();
    const auto expected = collect(flow.prefetch({.threads = 0}).epoch(2));
    EXPECT_EQ(std::ssize(expected), flow.size());
    EXPECT_EQ(std::ssize(column(expected)), flow.sample_count());
    for (const int threads : {1, 2, 8}) {
      EXPECT_EQ(collect(flow.prefetch({.threads = threads, .depth = pick(1, 5)}).epoch(2)),
                expected);
    }
  });
}

TEST(Order, DrawsDependOnTheRandomStageAndNotOnOtherStages) {
  const auto unchanged = [](Sample sample) { return sample; };
  const auto plain = column(collect(numbers(9).map(add_draw)), "draw");
  EXPECT_EQ(column(collect(numbers(9).map(unchanged, add_draw).batch(4)), "draw"), plain);
  EXPECT_NE(column(collect(numbers(9).map(add_draw, add_draw)), "draw"), plain);
  EXPECT_EQ(std::set(plain.begin(), plain.end()).size(), 9);
}

TEST(Shard, RanksTakeEqualStepsAndTheirSlicesMakeTheGlobalBatch) {
  check_property([] {
    const DataFlow flow = numbers(pick(1, 30)).shuffle().map(add_draw).batch(pick(1, 9));
    const auto whole = collect(flow.epoch(1));
    const int ranks = pick(1, 5);
    std::vector<std::vector<Sample>> steps(whole.size());
    for (int rank = 0; rank < ranks; ++rank) {
      const auto slices = collect(flow.shard(rank, ranks).epoch(1));
      ASSERT_EQ(slices.size(), whole.size());
      ASSERT_EQ(flow.shard(rank, ranks).size(), flow.size());
      for (std::size_t step = 0; step < slices.size(); ++step) {
        steps[step].push_back(slices[step]);
      }
    }
    for (std::size_t step = 0; step < whole.size(); ++step) {
      EXPECT_EQ(column(steps[step], "draw"), column({whole[step]}, "draw"));
    }
  });
}

TEST(Shard, SingleSamplesAreDealtOut) {
  EXPECT_THAT(column(collect(numbers(7).shard(0, 3))), ElementsAre(0, 3, 6));
  EXPECT_THAT(column(collect(numbers(7).shard(2, 3))), ElementsAre(2, 5));
  EXPECT_EQ(numbers(7).shard(2, 3).size(), 2);
  EXPECT_THAT(collect(numbers(2).shard(2, 3)), IsEmpty());
}

TEST(State, AFlowGoesOnFromAnySavedPosition) {
  check_property([] {
    const DataFlow flow = any_flow();
    collect(flow);
    auto expected = collect(flow.epoch(1));
    const int taken = pick(1, std::max(static_cast<int>(flow.size()), 1));
    FlowIterator loop = flow.begin();
    std::ranges::advance(loop, taken - 1);
    DataFlow restored = flow.prefetch({.threads = 3});
    restored.load_state_dict(flow.state_dict());
    EXPECT_EQ(restored.state_dict(), flow.state_dict());
    if (taken < flow.size()) {
      expected.erase(expected.begin(), expected.begin() + taken);
      EXPECT_EQ(collect(restored), expected);
    }
    for (const int epoch : {2, 3, 4}) {
      EXPECT_EQ(collect(restored), collect(flow.epoch(epoch)));
    }
  });
}

TEST(State, SavedOnFourRanksItResumesOnTwo) {
  const DataFlow flow = numbers(30).seed(2).shuffle().batch(8);
  const DataFlow before = flow.shard(3, 4);
  before.begin();
  std::vector<Sample> slices;
  for (const int rank : {0, 1}) {
    DataFlow after = flow.shard(rank, 2);
    after.load_state_dict(before.state_dict());
    slices.push_back(*after.begin());
  }
  EXPECT_EQ(column(slices), column({collect(flow)[1]}));
}

TEST(State, AnotherFlowsStateIsRefused) {
  DataFlow flow = numbers(10).seed(1).shuffle();
  EXPECT_THAT(error_of<UsageError>([&] { flow.load_state_dict(flow.seed(2).state_dict()); }),
              AllOf(HasSubstr("seed(2)"), HasSubstr("seed(1)")));
  EXPECT_THROW(flow.load_state_dict("{\"epoch\": 1}"), DataError);
}

TEST(Split, PartsAreDisjointAndIgnoreTheFlowsSeedAndEpoch) {
  const auto [kept, held_out] = numbers(40).shuffle().split(0.25);
  auto ids = column(collect(held_out));
  EXPECT_EQ(ids.size(), 10);
  EXPECT_EQ(sorted(column(collect(numbers(40).seed(9).split(0.25).second.epoch(5)))), sorted(ids));
  EXPECT_NE(sorted(column(collect(numbers(40).split(0.25, {.seed = 1}).second))), sorted(ids));
  std::ranges::copy(column(collect(kept)), std::back_inserter(ids));
  EXPECT_EQ(sorted(ids), column(collect(numbers(40))));
}

}  // namespace
}  // namespace stoker
