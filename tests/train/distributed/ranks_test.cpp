// The Trainer on several ranks, which are threads here. tests/ranks starts real ones.
#include <atomic>
#include <cmath>
#include <deque>
#include <thread>

#include "support/hooks.h"
#include "support/thread_group.h"
#include "train/line_learner.h"

namespace stoker {
namespace {

using testing::Each;
using testing::UnorderedElementsAreArray;

/// One rank's worth of a training program.
struct RankProgram {
  void run(const std::shared_ptr<Group>& group) {
    options.group = group;
    Trainer trainer(learner, flow, options);
    trainer.add(Validate(validation)).add(Schedule("lr", cosine(0.05))).add(Hooks(hook));
    if (!options.run_dir.empty()) {
      trainer.add(KeepBest("val/loss"));
    }
    history = trainer.fit(limits);
    progress = trainer.progress();
  }

  void stop_after(std::int64_t step) {
    hook = [step](std::string_view name, Run& run) {
      if (name == "after_step" && run.progress().step == step) {
        run.request_stop();
      }
    };
  }

  LineLearner learner;
  DataFlow flow = numbers(25).seed(1).shuffle().batch(6);
  DataFlow validation = numbers(21).batch(4);
  TrainerOptions options = {.quiet = true, .log_every = 4};
  FitOptions limits = {.epochs = 3};
  Hooks::Function hook = [](std::string_view /*hook*/, Run& /*run*/) {};

  History history;
  Progress progress;
};

using Ranks = std::deque<RankProgram>;
using SetUpRank = std::function<void(RankProgram& program, int rank)>;

Ranks set_up(int size, const SetUpRank& change) {
  Ranks ranks(size);
  for (int rank = 0; rank < size; ++rank) {
    change(ranks[rank], rank);
  }
  return ranks;
}

std::vector<std::string> errors_of(int size, const SetUpRank& change) {
  Ranks ranks = set_up(size, change);
  return errors_on_ranks(size, [&](const auto& group) { ranks[group->rank()].run(group); });
}

/// Also checks that all end alike.
Ranks train(int size, const SetUpRank& change) {
  Ranks ranks = set_up(size, change);
  on_ranks(size, [&](const auto& group) { ranks[group->rank()].run(group); });
  for (const RankProgram& program : ranks) {
    EXPECT_EQ(program.learner.weight, ranks[0].learner.weight);
    EXPECT_EQ(program.progress.step, ranks[0].progress.step);
    EXPECT_EQ(program.progress.finished(), ranks[0].progress.finished());
    EXPECT_EQ(program.history.values("val/loss"), ranks[0].history.values("val/loss"));
    EXPECT_EQ(program.history.values("loss"), ranks[0].history.values("loss"));
  }
  return ranks;
}

std::vector<std::int64_t> ids_used_by(const Ranks& ranks) {
  std::vector<std::int64_t> ids;
  for (const RankProgram& program : ranks) {
    std::ranges::copy(program.learner.ids_used, std::back_inserter(ids));
  }
  return ids;
}

std::vector<std::int64_t> each_id(std::int64_t count, int times) {
  return column(collect(numbers(count).repeat(times).epoch(0)));
}

/// The workers hold 10, 7 and 0 batches.
DataFlow uneven_part(int worker, bool is_stream) {
  const std::array<std::int64_t, 4> starts = {0, 20, 34, 34};
  const std::int64_t end = starts.at(worker + 1);
  const DataFlow all = is_stream ? streamed_numbers([end](auto) { return end; }) : numbers(end);
  return all.skip(starts.at(worker)).batch(2).rank_local();
}

class OnRanks : public FolderTest {};

TEST_F(OnRanks, TheirNumberChangesNeitherWeightsNorMetrics) {
  for (const std::int64_t accumulate : {1, 2}) {
    const auto change = [&](RankProgram& program, int rank) {
      program.learner.noise = 0;
      program.learner.weight = rank;
      program.options.accumulate = accumulate;
    };
    const RankProgram one = train(1, change)[0];
    for (const int size : {2, 3, 4, 7}) {
      const Ranks ranks = train(size, change);
      EXPECT_NEAR(ranks[0].learner.weight, one.learner.weight, 1e-12);
      EXPECT_THAT(ranks[0].history.values("mean"),
                  testing::Pointwise(testing::DoubleNear(1e-12), one.history.values("mean")));
      EXPECT_THAT(ranks[0].history.values("train/mean"),
                  AllOf(testing::SizeIs(3), Each(testing::DoubleNear(12, 1e-12))));
      EXPECT_THAT(ranks[0].history.values("val/mean"),
                  AllOf(testing::SizeIs(3), Each(testing::DoubleNear(10, 1e-12))));
      EXPECT_THAT(ids_used_by(ranks), UnorderedElementsAreArray(each_id(25, 3)));
    }
  }
}

TEST_F(OnRanks, ARunGoesOnWithAnotherNumberOfThem) {
  const auto change = [&](RankProgram& program, int /*rank*/) {
    program.learner.noise = 0;
    program.options.run_dir = folder / "run";
  };
  const RankProgram whole =
      train(1, [](RankProgram& program, int) { program.learner.noise = 0; })[0];
  std::vector<std::int64_t> ids;
  Ranks last;
  for (const auto& [size, stop] : {std::pair{4, 3}, {2, 7}, {3, 11}, {1, 13}, {2, -1}}) {
    last = train(size, [&, step = stop](RankProgram& program, int rank) {
      change(program, rank);
      program.stop_after(step);
    });
    std::ranges::copy(ids_used_by(last), std::back_inserter(ids));
    const auto so_far = std::span(whole.learner.ids_used).first(ids.size());
    EXPECT_THAT(ids, UnorderedElementsAreArray(so_far));
  }
  EXPECT_NEAR(last[0].learner.weight, whole.learner.weight, 1e-12);
  EXPECT_THAT(last[0].history.values("mean"),
              testing::Pointwise(testing::DoubleNear(1e-12), whole.history.values("mean")));
}

TEST_F(OnRanks, OneAsksToStopAndAllResumeBitForBit) {
  for (const Sync& sync : {Sync(AllReduce()), Sync(LocalSteps{3})}) {
    for (const bool is_local : {false, true}) {
      const auto program_in = [&](const char* name, std::int64_t stop) {
        return [&, name, stop](RankProgram& program, int rank) {
          program.options.sync = sync;
          program.options.run_dir = folder / concat(name, sync.index(), is_local, "-", rank);
          program.flow = is_local ? uneven_part(rank, false) : program.flow;
          program.stop_after(rank == 2 ? stop : -1);
        };
      };
      const RankProgram whole = train(3, program_in("whole", -1))[0];
      for (std::int64_t step = 0; step < whole.progress.step;) {
        const Progress reached = train(3, program_in("run", step + 1))[0].progress;
        EXPECT_TRUE(sync.index() == 0 ? reached.step == step + 1
                                      : reached.step % 3 == 0 || reached.epoch_done);
        ASSERT_GT(reached.step, std::exchange(step, reached.step));
      }
      const RankProgram resumed = train(3, program_in("run", -1))[0];
      EXPECT_EQ(resumed.learner.weight, whole.learner.weight);
      EXPECT_EQ(timeless(resumed.history), timeless(whole.history));
    }
  }
  EXPECT_THAT(names_in(folder), Each(testing::EndsWith("-0"))) << "only rank 0 writes";
}

TEST_F(OnRanks, UnevenPartsAreEachUsedOnceInEveryWay) {
  for (const Sync& sync : {Sync(AllReduce()), Sync(LocalSteps{3}), Sync(ParameterServer{3})}) {
    const int first_worker = std::holds_alternative<ParameterServer>(sync) ? 1 : 0;
    for (const bool is_stream : {false, true}) {
      const Ranks ranks = train(first_worker + 3, [&](RankProgram& program, int rank) {
        program.options.sync = sync;
        program.flow = uneven_part(rank < first_worker ? 2 : rank - first_worker, is_stream);
        program.limits = {.steps = 20};
      });
      EXPECT_TRUE(ranks[0].progress.epoch_done);
      EXPECT_THAT(ids_used_by(ranks), UnorderedElementsAreArray(each_id(34, 2)));
      EXPECT_THAT(ranks[0].history.values("train/mean"), ElementsAre(16.5, 16.5));
    }
  }
}

TEST_F(OnRanks, LocalStepsAverageWhatEachRankWouldReachAlone) {
  const auto own_part = [](RankProgram& program, int rank) {
    program.learner.noise = 0;
    program.flow = numbers(6 * rank + 6).skip(6 * rank).batch(2).rank_local();
    program.options.sync = LocalSteps{3};
    program.limits = {.steps = 3};
  };
  const auto alone_as = [&](int rank) {
    return train(1, [&](RankProgram& program, int) { own_part(program, rank); })[0].learner.weight;
  };
  EXPECT_NEAR(train(2, own_part)[0].learner.weight, (alone_as(0) + alone_as(1)) / 2, 1e-12);
}

TEST_F(OnRanks, AFinishOrTheClockEndsAllAtOneStep) {
  const Ranks finished = train(3, [](RankProgram& program, int rank) {
    program.hook = [rank](std::string_view hook, stoker::Run& run) {
      if (rank == 1 && hook == "after_step" && run.progress().step == 5) {
        run.request_finish();
      }
    };
  });
  EXPECT_TRUE(finished[0].progress.finished_early && finished[0].progress.step == 5);
  for (const Sync& sync : {Sync(AllReduce()), Sync(LocalSteps{3}), Sync(ParameterServer{3})}) {
    const Ranks timed = train(3, [&](RankProgram& program, int) {
      program.options.sync = sync;
      program.limits = {.steps = 1'000'000'000, .minutes = 0.001};
    });
    EXPECT_TRUE(timed[0].progress.finished());
  }
}

TEST_F(OnRanks, WithBuiltInCallbacksAloneOnesStopTokenStillStopsAll) {
  const std::stop_source stopped;
  stopped.request_stop();
  for (const std::int64_t expected : {1, 2}) {
    on_ranks(3, [&](const auto& group) {
      LineLearner learner;
      Trainer trainer(learner, numbers(9).batch(3),
                      {.run_dir = folder / "run",
                       .quiet = true,
                       .stop = group->rank() == 1 ? stopped.get_token() : std::stop_token(),
                       .group = group});
      trainer.add(Validate(numbers(4).batch(2), {.every_steps = 1}))
          .add(KeepBest("val/loss"))
          .fit();
      EXPECT_EQ(trainer.progress().step, expected);
    });
  }
}

TEST_F(OnRanks, AValueThatIsSetOnOneAloneIsRefused) {
  const auto change = [](RankProgram& program, int rank) {
    program.hook = [rank](std::string_view hook, stoker::Run& run) {
      if (hook == "after_step") {
        run.set_value("lr", rank);
      }
    };
  };
  EXPECT_THAT(errors_of(2, change), Each(HasSubstr("lr is 0.0 on rank 0, but 1.0 on rank 1")));
}

TEST_F(OnRanks, TheyStartFromRankZerosOptimizerState) {
  const Ranks ranks = train(2, [](RankProgram& program, int rank) {
    program.learner.load_optimizer_state({{"momentum", Array::scalar<double>(rank)}});
  });
  EXPECT_EQ(ranks[0].learner.weight, train(2, [](RankProgram&, int) {})[0].learner.weight);
}

TEST_F(OnRanks, ForcingAnotherRateRepeatsNoRankLocalSample) {
  std::vector<std::int64_t> ids;
  for (const double rate : {0.01, 0.02}) {
    const Ranks ranks = train(2, [&](RankProgram& program, int rank) {
      program.learner.rates = {rate, rate};
      program.flow = uneven_part(rank, false);
      program.options = {.run_dir = folder / "run", .resume = Resume::force, .quiet = true};
      program.limits = {.epochs = 1};
      program.stop_after(4);
    });
    std::ranges::copy(ids_used_by(ranks), std::back_inserter(ids));
  }
  EXPECT_THAT(ids, UnorderedElementsAreArray(each_id(34, 1)));
}

TEST_F(OnRanks, NanOnOneEndsAllAndIsNeverSaved) {
  for (const Sync& sync : {Sync(AllReduce()), Sync(LocalSteps{2}), Sync(ParameterServer{2})}) {
    const fs::path run_dir = folder / concat(sync.index());
    const auto change = [&](RankProgram& program, int rank) {
      program.options.sync = sync;
      program.options.run_dir = run_dir;
      program.learner.noise = rank == 1 ? NAN : 1;
    };
    EXPECT_THAT(errors_of(3, change), Each(HasSubstr("the loss of step 2 is nan")));
    EXPECT_FALSE(is_present(run_dir / "checkpoints"));
  }
}

TEST_F(OnRanks, MistakesAreNamedOnAll) {
  EXPECT_THAT(
      errors_of(2, [](RankProgram& program, int rank) { program.flow = program.flow.seed(rank); }),
      Each(HasSubstr("batch(6) on rank 0, but on rank 1 seed(1)")));
  EXPECT_THAT(errors_of(2, [](RankProgram& program, int) { program.flow = uneven_part(2, false); }),
              Each(HasSubstr("no batch on any rank")));
  write("taken/metrics.jsonl", "mine");
  for (const Sync& sync : {Sync(AllReduce()), Sync(ParameterServer())}) {
    const auto change = [&](RankProgram& program, int) {
      program.options.sync = sync;
      program.options.run_dir = folder / "taken";
    };
    EXPECT_THAT(errors_of(3, change), Each(HasSubstr("is not Stoker's")));
  }
  const auto validate_in_between = [](const auto& group) {
    LineLearner learner;
    Trainer(learner, numbers(9).batch(3), {.sync = LocalSteps{4}, .group = group})
        .add(Validate(numbers(3).batch(3), {.every_steps = 6}))
        .fit();
  };
  EXPECT_THAT(errors_on_ranks(2, validate_in_between), Each(HasSubstr("a multiple of")));
}

TEST_F(OnRanks, AServerWithOneWorkerTrainsAsThatWouldAlone) {
  const auto change = [](RankProgram& program, int /*rank*/) {
    program.learner.noise = 0;
    program.options.sync = ParameterServer{.every_steps = 1, .combine = combine_delta};
    program.hook = [&learner = program.learner](std::string_view hook, stoker::Run& /*run*/) {
      learner.weight /= hook == "before_epoch" ? 2 : 1;
    };
  };
  EXPECT_NEAR(train(2, change)[0].learner.weight, train(1, change)[0].learner.weight, 1e-12);
}

TEST_F(OnRanks, NoWorkerGetsFurtherAheadThanTheStalenessAllows) {
  std::array<int, 2> pushes = {};
  int widest = 0;
  const auto count_pushes = [&](const Pushed& parameter) {
    ++pushes.at(parameter.worker);
    widest = std::max(widest, std::abs(pushes[0] - pushes[1]));
    return combine_mean(parameter);
  };
  train(3, [&](RankProgram& program, int rank) {
    program.options.sync = ParameterServer{2, count_pushes, 2};
    program.limits = {.epochs = 1};
    program.flow = numbers(80)
                       .map([rank](Sample sample) {
                         std::this_thread::sleep_for(std::chrono::milliseconds(rank == 2 ? 2 : 0));
                         return sample;
                       })
                       .batch(2);
  });
  EXPECT_THAT(pushes, Each(20));
  EXPECT_LE(widest, 3);
}

TEST_F(OnRanks, TheServerStopsForAWorkerAndResumesWithEachPushCountedOnce) {
  std::atomic<int> pushes = 0;
  const auto count_pushes = [&](const Pushed& parameter) {
    ++pushes;
    return combine_mean(parameter);
  };
  const std::stop_source stopped;
  stopped.request_stop();
  int attempts = 0;
  Ranks ranks;
  do {
    ranks = train(3, [&](RankProgram& program, int rank) {
      program.options.sync = ParameterServer{2, count_pushes};
      program.options.run_dir = folder / "run";
      program.options.stop = rank == 2 ? stopped.get_token() : std::stop_token();
    });
  } while (++attempts < 20 && !ranks[0].progress.finished());
  EXPECT_GT(attempts, 3);
  EXPECT_THAT(ranks[0].history.values("train/mean"), ElementsAre(12, 12, 12));
  EXPECT_EQ(pushes, 3 * (3 + 2)) << "the second worker has no slice of the last batch";
}

}  // namespace
}  // namespace stoker
