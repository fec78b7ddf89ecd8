#include <atomic>
#include <numeric>
#include <thread>

#include "data/executor/visit.h"
#include "stoker/base/warning.h"
#include "support/support.h"

namespace stoker {
namespace {

/// Notes the ids that it sees, without a lock, and checks the thread. It fails at `bad_id`.
class OnConsumer final : public Operation {
 public:
  explicit OnConsumer(std::int64_t bad_id = -1) : bad_id_(bad_id) {}

  void apply(Sample& sample, Context& /*context*/) const override {
    on_consumer([&] {
      EXPECT_EQ(std::this_thread::get_id(), consumer_);
      if (seen.emplace_back(sample["id"].item<std::int64_t>()) == bad_id_) {
        throw DataError("bad");
      }
    });
  }
  std::string describe() const override { return "on consumer"; }
  Affinity affinity() const override { return Affinity::consumer; }

  mutable std::vector<std::int64_t> seen;

 private:
  std::int64_t bad_id_;
  std::thread::id consumer_ = std::this_thread::get_id();
};

Sample with_draw(Sample sample, Random& random) {
  sample.set({"draw", random.integer(0, 1000)});
  return sample;
}

TEST(Affinity, AnyChainGivesWhatItGivesWithoutThreads) {
  check_property([] {
    const int count = pick(1, 60);
    DataFlow flow = pick(0, 1) == 0
                        ? numbers(count)
                        : streamed_numbers([=](std::int64_t) { return count; },
                                           {.affinity = static_cast<Affinity>(pick(0, 2))});
    for (int stages = pick(1, 5); stages > 0; --stages) {
      const int stage = pick(0, 4);
      flow = stage == 0   ? flow.map(with_draw)
             : stage == 1 ? flow.cache()
             : stage == 2 ? flow.shuffle()
                          : flow.map(OnConsumer(pick(0, 100)));
    }
    flow = flow.skip_bad();
    flow = pick(0, 1) == 0 ? flow : flow.batch(pick(1, 9)).shard(pick(0, 1), 2);
    const DataFlow threaded = flow.prefetch({.threads = pick(1, 4), .depth = pick(1, 4)});
    const WarningHandler usual = set_warning_handler([](const std::string&) {});
    for (int epoch = 0; epoch < 2; ++epoch) {
      EXPECT_EQ(collect(threaded), collect(flow.prefetch({.threads = 0}).epoch(epoch)));
    }
    set_warning_handler(usual);
    threaded.loop()->next();  // Left with work under way.
  });
}

TEST(Affinity, TheConsumerRunsItsStagesInOrderAndOnlyForTheBatchThatIsDue) {
  const auto stage = std::make_shared<OnConsumer>();
  const DataFlow flow = numbers(50).map(with_draw, OperationPointer(stage), with_draw).batch(10);
  std::vector<std::int64_t> expected;
  for (const Batch& batch : flow.prefetch({.threads = 3})) {
    expected.resize(expected.size() + batch.count());
    std::iota(expected.begin(), expected.end(), 0);
    EXPECT_EQ(stage->seen, expected);
  }
  EXPECT_EQ(expected.size(), 50);
}

TEST(Affinity, AnEpochWaitsUntilTheConsumerAsksForIt) {
  std::atomic<std::int64_t> count = 3;
  const DataFlow flow =
      streamed_numbers([&](std::int64_t) { return count.load(); }, {.affinity = Affinity::epoch});
  for (; count < 20; ++count) {
    EXPECT_EQ(std::ssize(collect(flow)), count);
  }
}

TEST(Rename, ClassNamesGoWithTheLabel) {
  const DataFlow flow = from_items(std::vector<Sample>{{{"label", 0}}}, {.classes = {"dog"}})
                            .rename({{"label", "labels"}});
  EXPECT_THAT(flow.classes(), ElementsAre("dog"));
  EXPECT_THAT(column(collect(flow.with_classes({"cat", "dog"})), "labels"), ElementsAre(1));
}

TEST(Batch, WholeNumbersGoWithFloats) {
  const std::vector<Sample> samples = {{{"a", 1}}, {{"a", 2.5}}, {{"a", 3}}};
  const Batch batch = collect(from_items(samples).batch(3)).at(0);
  EXPECT_THAT(batch["a"].values<double>(), ElementsAre(1, 2.5, 3));
}

}  // namespace
}  // namespace stoker
