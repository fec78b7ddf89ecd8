#include <algorithm>

#include "support/support.h"

namespace stoker {
namespace {

DataFlow stream_of(std::int64_t count, const IterableOptions& options = {}) {
  return streamed_numbers([count](std::int64_t /*epoch*/) { return count; }, options);
}

Sample add_small_draw(Sample sample, Random& random) {
  sample.set({"draw", random.integer(0, 1'000'000)});
  return sample;
}

/// Gives the ids before `failing`, and then throws.
DataFlow failing_stream(std::int64_t failing) {
  return from_iterable([=](std::int64_t /*epoch*/, Random /*random*/) -> Pass {
    return [failing, id = std::int64_t{0}]() mutable {
      return id < failing ? Sample{{"id", id++}} : throw DataError("the tape tore");
    };
  });
}

TEST(Stream, GivesWhatASourceOfTheSameSamplesGives) {
  check_property([] {
    const int count = pick(0, 20);
    const int batch_size = pick(0, 6);
    const bool drop_last = pick(0, 1) == 1;
    const int ranks = pick(1, 3);
    const int rank = pick(0, ranks - 1);
    const int threads = pick(0, 3);
    const auto reader_of = [&](const DataFlow& flow) {
      const DataFlow samples = flow.map(add_small_draw).shard(rank, ranks).prefetch({threads});
      return (batch_size == 0 ? samples : samples.batch(batch_size, {drop_last})).read();
    };
    Reader expected = reader_of(numbers(count));
    Reader streamed = reader_of(stream_of(count));
    while (expected.position().epoch < 3) {
      ASSERT_EQ(streamed.next(), expected.next());
      ASSERT_EQ(streamed.position(), expected.position());
    }
  });
}

TEST(Stream, ShuffledItGoesOnFromAnySavedPosition) {
  const auto make = [] { return stream_of(23).seed(3).shuffle({.buffer = 5}).batch(4); };
  const DataFlow flow = make();
  const std::vector<std::int64_t> first = column(collect(flow.epoch(0)));
  EXPECT_NE(first, column(collect(flow.epoch(1))));
  EXPECT_THAT(first, testing::UnorderedElementsAreArray(column(collect(numbers(23)))));
  for (const Batch& batch : flow) {
    DataFlow resumed = make();
    resumed.load_state_dict(flow.state_dict());
    const auto rest = std::ranges::find(first, column({batch}).back()) + 1;
    EXPECT_EQ(column(collect(resumed)), rest == first.end() ? column(collect(flow.epoch(1)))
                                                            : std::vector(rest, first.end()));
  }
}

TEST(Stream, ItsSizeIsExactOrRefused) {
  EXPECT_FALSE(stream_of(5).has_size());
  EXPECT_THAT(error_of<UsageError>([] { stream_of(5).size(); }), HasSubstr("is not known"));
  EXPECT_EQ(stream_of(5, {.size = 5}).batch(2).size(), 3);
  EXPECT_THAT(error_of<DataError>([] { collect(stream_of(4, {.size = 5})); }),
              HasSubstr("given as 5, but epoch 0 has 4 samples"));
  EXPECT_THAT(error_of<DataError>([] { collect(stream_of(6, {.size = 5})); }),
              HasSubstr("has more samples"));
}

TEST(Stream, AFailureComesInItsTurnAndDoesNotPassForTheEnd) {
  for (const int threads : {0, 2}) {
    Reader reader = failing_stream(4).batch(2).prefetch({threads}).read();
    EXPECT_TRUE(reader.next());
    EXPECT_TRUE(reader.next());
    EXPECT_EQ(error_of<DataError>([&] { reader.next(); }), "sample 4: the tape tore");
    EXPECT_THROW(reader.next(), DataError);
    EXPECT_EQ(reader.position(), (Position{0, 4}));
  }
}

TEST(Collate, MakesEachBatchFromItsSamplesInOrder) {
  const auto collate = make_collator([](const std::vector<Sample>& samples) {
    return Batch{{"id", Array::of(column(samples))}};
  });
  const DataFlow flow = numbers(11).shuffle();
  EXPECT_EQ(collect(flow.batch(4, {.collate = collate})), collect(flow.batch(4)));
}

}  // namespace
}  // namespace stoker
