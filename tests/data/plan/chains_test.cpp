// The design's promises, for random chains of stages.
#include "data/plan/plan.h"
#include "support/support.h"

namespace stoker {
namespace {

std::int64_t id_of(const Sample& sample) { return sample["id"].item<std::int64_t>(); }

Sample mix_draw_into_id(Sample sample, Random& random) {
  const std::int64_t id = id_of(sample);
  sample.set({"id", id % 1000 + 1000 * random.integer(0, 1000)});
  return sample;
}

Sample fail_some(Sample sample) {
  return id_of(sample) % 7 == 3 ? throw DataError("bad") : std::move(sample);
}

/// A list of stage calls, so that the same flow can be made again from nothing.
using Recipe = std::function<DataFlow()>;

Recipe any_chain(int length);

Recipe any_source() {
  const int count = pick(1, 24);
  if (pick(0, 2) > 0) {
    return [=] { return numbers(count); };
  }
  const auto size = pick(0, 1) == 0 ? std::optional<std::int64_t>(count) : std::nullopt;
  return [=] { return streamed_numbers([=](std::int64_t /*epoch*/) { return count; }, {size}); };
}

using StageCall = std::function<DataFlow(const DataFlow&)>;

StageCall any_combination() {  // NOLINT(misc-no-recursion)
  const Recipe other = any_chain(pick(0, 2));
  const int size = pick(8, 20);
  const std::vector<StageCall> calls = {
      [=](const DataFlow& flow) {
        return concatenate({flow, other()});
      },
      [=](const DataFlow& flow) {
        return mix({flow, other()});
      },
      [=](const DataFlow& flow) {
        return mix({flow, other()}, {{1, 3}, size});
      },
      [=](const DataFlow& flow) {
        return zip({other().rename({{"id", "other"}}), flow}).select({"id"});
      }};
  return calls[pick(0, 3)];
}

StageCall any_stage() {  // NOLINT(misc-no-recursion)
  if (pick(0, 5) == 0) {
    return any_combination();
  }
  const int number = pick(2, 9);
  const auto keep = [=](const Sample& sample) { return id_of(sample) % number != 1; };
  const auto if_fixed = [](const StageCall& call) -> StageCall {
    return [=](const DataFlow& flow) {
      const Plan& plan = Plan::of(flow);
      const bool is_fixed = !plan.stream && !plan.reorders && plan.sample_operations.empty();
      return is_fixed && plan.source->size() >= 2 && !plan.may_drop ? call(flow) : flow;
    };
  };
  const std::vector<StageCall> calls = {
      [=](const DataFlow& flow) { return flow.seed(number); },
      [=](const DataFlow& flow) { return flow.shuffle({.buffer = number}); },
      [=](const DataFlow& flow) {
        return Plan::of(flow).stream ? flow : flow.shuffle({6, 3});
      },
      [=](const DataFlow& flow) { return flow.map(mix_draw_into_id); },
      [=](const DataFlow& flow) { return flow.skip_bad({.limit = 10'000}).map(fail_some); },
      [=](const DataFlow& flow) { return flow.filter(keep); },
      [=](const DataFlow& flow) { return flow.take(3 * number); },
      [=](const DataFlow& flow) { return flow.skip(number / 3); },
      [=](const DataFlow& flow) { return flow.repeat(2); },
      [=](const DataFlow& flow) { return flow.with_size(2 * number); },
      [=](const DataFlow& flow) { return flow.cache({.max_bytes = 500 * number}); },
      if_fixed([=](const DataFlow& flow) { return flow.split(0.3).first; }),
      if_fixed([=](const DataFlow& flow) {
        return flow.balance({"id", 2 * number});
      })};
  return calls[pick(0, static_cast<int>(calls.size()) - 1)];
}

Recipe any_chain(int length) {  // NOLINT(misc-no-recursion)
  Recipe recipe = any_source();
  for (; length > 0; --length) {
    recipe = [recipe, stage = any_stage()] { return stage(recipe()); };
  }
  return recipe;
}

Recipe any_batched_chain() {
  const Recipe samples = any_chain(pick(1, 5));
  const bool buckets = pick(0, 3) == 0;
  const int size = pick(1, 5);
  const bool drop_last = pick(0, 3) == 0;
  return [=] {
    return (buckets ? samples().bucket("id", {{4, 12, 500'000}}) : samples())
        .batch(size, {drop_last});
  };
}

/// A chain can leave nothing to repeat or mix, and is then rightly refused.
bool gives_samples(const Recipe& recipe) {
  try {
    for (const int epoch : {0, 1, 2}) {
      collect(recipe().epoch(epoch));
    }
    return true;
  } catch (const Error& error) {
    EXPECT_THAT(error.what(),
                testing::ContainsRegex("without samples|give none of|have no samples"));
    return false;
  }
}

using Steps = std::vector<std::vector<std::int64_t>>;

/// The ids of each step up to the end of epoch 1, with the position after each.
Steps steps_from(const DataFlow& flow, Position start, std::vector<Position>* positions = nullptr) {
  Steps steps;
  for (Reader reader = flow.read({.start = start, .end_epoch = 2}); reader.position().epoch < 2;) {
    if (const std::optional<Batch> batch = reader.next()) {
      steps.push_back(batch->count() == 0 ? std::vector<std::int64_t>() : column({*batch}));
      if (positions != nullptr) {
        positions->push_back(reader.position());
      }
    }
  }
  return steps;
}

void expect_promises_hold(const Recipe& recipe) {
  std::vector<Position> positions;
  const DataFlow flow = recipe();
  const Steps expected = steps_from(flow.prefetch({.threads = 0}), {}, &positions);
  SCOPED_TRACE(flow.describe());
  if (flow.has_size()) {
    ASSERT_EQ(std::ssize(expected), 2 * flow.size());
  }
  ASSERT_EQ(steps_from(flow.prefetch({.threads = pick(1, 8), .depth = pick(1, 4)}), {}), expected);
  for (std::size_t taken = 1; taken <= positions.size(); ++taken) {
    ASSERT_EQ(steps_from(recipe(), positions[taken - 1]),
              Steps(expected.begin() + taken, expected.end()));
  }
  Steps joined(expected.size());
  for (int rank = 0, ranks = pick(2, 4); rank < ranks; ++rank) {
    const Steps own = steps_from(recipe().shard(rank, ranks), {});
    ASSERT_EQ(own.size(), expected.size());
    for (std::size_t step = 0; step < own.size(); ++step) {
      joined[step].insert(joined[step].end(), own[step].begin(), own[step].end());
    }
  }
  ASSERT_EQ(joined, expected);
}

using Chains = FolderTest;  // Which keeps the warnings about bad samples quiet.

TEST_F(Chains, GiveTheSameSamplesOnAnyThreadsFromAnyPositionAndOverAnyRanks) {
  int checked = 0;
  check_property(
      [&] {
        if (const Recipe recipe = any_batched_chain(); gives_samples(recipe)) {
          expect_promises_hold(recipe);
          ++checked;
        }
      },
      500);
  EXPECT_GT(checked, 400);
}

/// Notes which samples it has been told of when each is read.
class Announced final : public Source {
 public:
  std::int64_t size() const override { return std::ssize(told_); }
  Sample read(std::int64_t index, Context& /*context*/) const override {
    return {{"id", index}, {"told", told_[index]}};
  }
  void will_read(std::int64_t begin, std::int64_t end) const override {
    std::for_each(told_.begin() + begin, told_.begin() + end, [](int& count) { ++count; });
  }

 private:
  mutable std::vector<int> told_ = std::vector<int>(1003);
};

TEST(BlockShuffle, VisitsEachSampleOnceAfterAnnouncingItsBlock) {
  const DataFlow flow = DataFlow(std::make_shared<Announced>())
                            .shuffle({.buffer = 40, .block = 10})
                            .prefetch({.threads = 0});
  const std::vector<Sample> samples = collect(flow.epoch(0));
  std::vector<std::int64_t> ids = column(samples);
  const std::vector<std::int64_t> told = column(samples, "told");
  EXPECT_GT(std::ranges::count(told, 1), 1003 - 10) << "all but a block that wraps around";
  EXPECT_NE(ids, column(collect(flow.epoch(1))));
  std::sort(ids.begin(), ids.begin() + 40);
  int runs = 1;
  for (int at = 1; at < 40; ++at) {
    runs += ids[at] == ids[at - 1] + 1 ? 0 : 1;
  }
  EXPECT_LE(runs, 5);
  std::ranges::sort(ids);
  EXPECT_EQ(ids, column(collect(numbers(1003))));
}

}  // namespace
}  // namespace stoker
