#include "support/hooks.h"
#include "train/line_learner.h"

namespace stoker {
namespace {

using testing::DoubleEq;
using testing::DoubleNear;

class Training : public FolderTest {
 protected:
  Trainer trainer(const DataFlow& flow) {
    return {learner, flow, {.run_dir = folder, .quiet = true}};
  }

  LineLearner learner;
};

TEST_F(Training, HooksRunInTheDocumentedOrderWithoutARunFolder) {
  std::string calls;
  Trainer(learner, numbers(4).batch(2), {.quiet = true})
      .add(Hooks([&](std::string_view hook, stoker::Run& run) {
        calls += concat(hook, run.progress().step, " ");
      }))
      .fit({.epochs = 2});
  EXPECT_EQ(
      calls,
      "before_run0 before_epoch0 before_step0 after_step1 before_step1 after_step2 after_epoch2 "
      "before_epoch2 before_step2 after_step3 before_step3 after_step4 after_epoch4 after_run4 ");
}

TEST_F(Training, MeansAreWeightedBySamples) {
  const History history =
      trainer(numbers(11).batch(10)).add(Validate(numbers(21).batch(4))).fit({.epochs = 2});
  EXPECT_THAT(history.values("train/mean"), ElementsAre(DoubleEq(5), DoubleEq(5)));
  EXPECT_THAT(history.values("val/mean"), ElementsAre(DoubleEq(10), DoubleEq(10)));
}

TEST_F(Training, ValidationClassesAreMatchedByName) {
  for (const char* name : {"train/a/1.png", "train/b/1.png", "train/c/1.png", "val/c/1.png"}) {
    write(name, image::encode_png(noise(2, 2, 3)));
  }
  const History history =
      trainer(open(folder / "train").batch(3)).add(Validate(open(folder / "val").batch(3))).fit({});
  EXPECT_EQ(history.last("val/mean"), 2);
}

TEST_F(Training, ABadValidationSampleIsFoundBeforeTheFirstStep) {
  const DataFlow validation =
      from_items({{{"id", 1}}, {{"id", 2}, {"image", image::from_bytes("")}}}).batch(1);
  EXPECT_THAT(
      error_of<DataError>([&] { trainer(numbers(4).batch(2)).add(Validate(validation)).fit({}); }),
      HasSubstr("Validate: sample 1"));
  EXPECT_THAT(learner.rates_used, IsEmpty());
}

TEST_F(Training, PeekingAtTheFlowChangesNothing) {
  const DataFlow flow = numbers(20).shuffle().batch(4);
  LineLearner other;
  Trainer(other, flow, {.quiet = true}).fit({.epochs = 2});
  flow.begin();
  trainer(flow).add(Hooks([&](auto /*hook*/, auto& /*run*/) { flow.begin(); })).fit({.epochs = 2});
  EXPECT_EQ(learner.weight, other.weight);
}

TEST_F(Training, AScheduleFollowsItsCurveAndKeepsTheGroupsRatio) {
  trainer(numbers(2).batch(1))
      .add(Schedule("lr", cosine(0.1, {.warmup_epochs = 1})))
      .fit({.epochs = 3});
  const std::vector<double> expected = {0.05, 0.1, 0.1, 0.0853553, 0.05, 0.0146447};
  ASSERT_EQ(learner.rates_used.size(), expected.size());
  for (std::size_t step = 0; step < expected.size(); ++step) {
    EXPECT_THAT(learner.rates_used[step], ElementsAre(DoubleNear(expected[step], 1e-7),
                                                      DoubleNear(expected[step] / 10, 1e-8)));
  }
}

TEST_F(Training, ALossThatIsNotFiniteEndsTheRunBeforeItIsSaved) {
  Trainer diverging = trainer(numbers(10).batch(1));
  diverging.add(Checkpoint({.every_steps = 2, .keep = 1}))
      .add(Hooks([&](std::string_view hook, stoker::Run& run) {
        learner.weight =
            hook == "before_step" && run.progress().step == 4 ? std::nan("") : learner.weight;
      }));
  EXPECT_THAT(error_of<TrainingError>([&] { diverging.fit({}); }),
              HasSubstr("loss of step 5 is nan"));
  EXPECT_THAT(names_in(folder / "checkpoints"), ElementsAre("step-000000004"));
}

TEST_F(Training, WeightsThatAreNaNAreNeverSaved) {
  Trainer diverging = trainer(numbers(2).batch(1));
  diverging.add(Hooks([&](std::string_view hook, stoker::Run& run) {
    learner.weight =
        hook == "after_step" && run.progress().step == 4 ? std::nan("") : learner.weight;
  }));
  EXPECT_THAT(error_of<TrainingError>([&] { diverging.fit({.epochs = 2}); }),
              HasSubstr("'weight'"));
  EXPECT_THAT(names_in(folder / "checkpoints"), ElementsAre("step-000000002"));
}

TEST_F(Training, AStopTokenSavesAndReturns) {
  std::stop_source source;
  Trainer stopped(learner, numbers(10).batch(1),
                  {.run_dir = folder, .quiet = true, .stop = source.get_token()});
  stopped
      .add(Hooks([&](std::string_view hook, stoker::Run& run) {
        if (hook == "before_step" && run.progress().step == 2) {
          source.request_stop();
        }
      }))
      .fit({});
  EXPECT_EQ(stopped.progress().step, 3);
  EXPECT_THAT(names_in(folder / "checkpoints"), ElementsAre("step-000000003"));
}

TEST_F(Training, ASecondFitGoesOnFromTheFirst) {
  const auto halving = [](const Progress& progress) {
    return 0.02 / static_cast<double>(progress.epoch + 1);
  };
  Trainer(learner, numbers(9).shuffle().batch(2), {.quiet = true})
      .add(Schedule("lr", halving))
      .fit({.epochs = 3});
  for (const fs::path& run_dir : {fs::path(), folder}) {
    LineLearner other;
    Trainer twice(other, numbers(9).shuffle().batch(2),
                  {.run_dir = run_dir, .resume = Resume::never, .quiet = true});
    twice.add(Schedule("lr", halving)).fit({.epochs = 2});
    EXPECT_EQ(twice.fit({.epochs = 3}).values("train/loss").size(), 3);
    EXPECT_EQ(other.weight, learner.weight);
  }
}

TEST_F(Training, AFolderThatALiveRunHoldsIsRefused) {
  std::string error;
  trainer(numbers(1).batch(1))
      .add(Hooks([&](auto /*hook*/, auto& /*run*/) {
        error = error_of<UsageError>([&] { trainer(numbers(1).batch(1)).fit({}); });
      }))
      .fit({});
  EXPECT_THAT(error, HasSubstr("another process"));
}

TEST_F(Training, AnotherToolsMetricsAreNotOverwritten) {
  write("metrics.jsonl", "precious\n");
  EXPECT_THROW(trainer(numbers(1).batch(1)).fit({}), UsageError);
  EXPECT_EQ(read_text(folder / "metrics.jsonl"), "precious\n");
}

TEST_F(Training, WrongSetUpsAreRefusedByName) {
  const DataFlow flow = numbers(4).batch(2);
  EXPECT_THAT(error_of<UsageError>([&] { trainer(numbers(4)); }), HasSubstr("batched"));
  EXPECT_THAT(error_of<UsageError>([&] { trainer(flow.shard(0, 1)); }), HasSubstr("sharded"));
  EXPECT_THAT(error_of<DataError>([&] { trainer(numbers(1).batch(2, {.drop_last = true})); }),
              HasSubstr("no batch"));
  EXPECT_THAT(error_of<UsageError>([&] { KeepBest("val/accuracy"); }), HasSubstr("mode"));
  EXPECT_THAT(error_of<UsageError>([&] { trainer(flow).add(Schedule("rate", cosine(1))).fit({}); }),
              HasSubstr("it has 'batch_size', 'lr'"));
  EXPECT_THAT(error_of<UsageError>([&] { trainer(flow).add(KeepBest("val/loss")).fit({}); }),
              HasSubstr("'train/loss'"));
  EXPECT_THAT(
      error_of<UsageError>([&] { Trainer(learner, flow, {.run_dir = "nowhere://runs/a"}); }),
      HasSubstr("nowhere://"));
}

}  // namespace
}  // namespace stoker
