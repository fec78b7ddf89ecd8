#include "support/hooks.h"
#include "train/learner/patterns.h"
#include "train/line_learner.h"

namespace stoker {
namespace {

using Callbacks = FolderTest;

/// Like a GPU's, its outputs are ready only some steps later, and to fetch one earlier is a wait.
class LateLearner final : public LineLearner {
 public:
  StepOutputs forward(const Batch& batch) override {
    StepOutputs outputs = LineLearner::forward(batch);
    const std::int64_t ready_at = ++steps_ + 3;
    for (auto& [name, output] : outputs) {
      output.is_ready = [this, ready_at] { return steps_ >= ready_at; };
      output.fetch = [this, ready_at, fetch = output.fetch] {
        if (steps_ < ready_at) {
          waits.insert(steps_);
        }
        return fetch();
      };
    }
    return outputs;
  }

  std::set<std::int64_t> waits;

 private:
  std::int64_t steps_ = 0;
};

TEST_F(Callbacks, LoggingNeverWaitsForOutputsBeforeAnEpochsEnd) {
  const auto train = [](Learner& learner) {
    return timeless(Trainer(learner, numbers(40).batch(2), {.quiet = true, .log_every = 3})
                        .add(Periodic([](stoker::Run& run) { run.log("mine", 1); }, {2}))
                        .fit({.epochs = 2}));
  };
  LateLearner late;
  LineLearner prompt;
  EXPECT_EQ(train(late), train(prompt));
  EXPECT_THAT(late.waits, ElementsAre(20, 40));
}

TEST_F(Callbacks, TheBestValueAndThePatienceCarryOnAfterARestart) {
  const std::vector<double> losses = {1, 0.5, 0.9, 0.8, 0.1};
  const auto train = [&](std::int64_t stop_step) {
    LineLearner learner;
    Trainer trainer(learner, numbers(1).batch(1), {.run_dir = folder, .quiet = true});
    trainer
        .add(Periodic([&](stoker::Run& run) { run.log("val/loss", losses[run.progress().epoch]); }))
        .add(KeepBest("val/loss"))
        .add(EarlyStop("val/loss", {.patience = 2}))
        .add(stop_at(stop_step))
        .fit({.epochs = 5});
    EXPECT_EQ(load_safetensors(best_weights(folder)).metadata.at("value"), "0.5");
    return std::pair(trainer.progress().step, trainer.progress().finished());
  };
  EXPECT_EQ(train(2), std::pair(2L, false));
  EXPECT_EQ(train(3), std::pair(3L, false));
  EXPECT_EQ(train(-1), std::pair(4L, true));
  EXPECT_EQ(train(-1), std::pair(4L, true));
}

TEST_F(Callbacks, StepsPerEpochRunOverTheEndsOfPasses) {
  LineLearner learner;
  std::vector<std::int64_t> seen;
  const History history =
      Trainer(learner, numbers(5).batch(2), {.quiet = true, .steps_per_epoch = 2})
          .add(Hooks([&](std::string_view hook, stoker::Run& run) {
            if (hook == "after_step") {
              seen.push_back(column({run.batch()}, "id").at(0));
            }
          }))
          .fit({.epochs = 3});
  EXPECT_THAT(seen, ElementsAre(0, 2, 4, 0, 2, 4));
  EXPECT_THAT(history.values("train/mean"), ElementsAre(1.5, 5.0 / 3, 3));
}

TEST_F(Callbacks, AVariableIsScheduledSharedAndSaved) {
  const auto train = [&](std::int64_t stop_step) {
    LineLearner learner;
    const Variable share("share", 1);
    Trainer(learner, numbers(4).batch(1), {.run_dir = folder, .quiet = true})
        .add(share)
        .add(Schedule("share", linear({{0, 0}, {1, 8}})))
        .add(stop_at(stop_step))
        .fit();
    return share.value();
  };
  EXPECT_EQ(train(2), 2);
  EXPECT_EQ(train(-1), 6);
  EXPECT_EQ(train(-1), 6) << "as loaded from the finished run";
}

TEST(Patterns, MatchWholeNamesAndTellWhatEachStarTook) {
  using Texts = std::vector<std::string>;
  EXPECT_EQ(match("*.bn*.bias", "layer1.0.bn2.bias"), Texts({"layer1.0", "2"}));
  EXPECT_EQ(match("a*a", "aa"), Texts({""}));
  EXPECT_EQ(match("fc", "fc"), Texts());
  EXPECT_EQ(match("**", "x"), Texts({"", "x"}));
  for (const auto* pattern : {"fc", "fc.w", "*bias", "c*", "fc.weight*t"}) {
    EXPECT_EQ(match(pattern, "fc.weight"), std::nullopt) << pattern;
  }
}

}  // namespace
}  // namespace stoker
