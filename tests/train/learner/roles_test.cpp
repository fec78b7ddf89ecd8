#include "support/hooks.h"
#include "support/support.h"

namespace stoker {
namespace {

/// Fits one weight to a flow's ids by plain gradient descent, without any role.
class MinimalLearner : public Learner {
 public:
  StepOutputs forward(const Batch& batch) override {
    error_ = weight - static_cast<double>(batch["id"].item<std::int64_t>());
    return {{"loss", StepOutput::of(error_ * error_ / 2)}};
  }
  void backward(double share) override { gradient_ += share * error_; }
  void apply() override { weight -= 0.5 * std::exchange(gradient_, 0); }
  void discard() override { gradient_ = 0; }
  NamedArrays weights() const override { return {{"weight", Array::scalar(weight)}}; }
  void load_weights(const NamedArrays& arrays) override {
    weight = arrays.at("weight").item<double>();
  }

  double weight = 0;

 private:
  double error_ = 0;
  double gradient_ = 0;
};

using LearnersRoles = FolderTest;

TEST_F(LearnersRoles, SixMethodsTrainSaveAndResume) {
  const DataFlow flow = numbers(4).batch(1);
  MinimalLearner first;
  Trainer(first, flow, {.run_dir = folder, .quiet = true}).add(stop_at(3)).fit();
  EXPECT_EQ(first.weight, 1.25);  // Halfway to 0, to 1 and to 2.
  MinimalLearner second;
  Trainer(second, flow, {.run_dir = folder, .quiet = true}).fit();
  EXPECT_EQ(second.weight, 2.125);
  EXPECT_EQ(second.as<roles::Tuning>(), nullptr);
}

TEST_F(LearnersRoles, AMissingRoleIsNamedBeforeTheFirstStep) {
  MinimalLearner learner;
  const DataFlow flow = numbers(4).skip(1).batch(1);
  const auto expect_need = [&](const char* role, const TrainerOptions& options, auto... callback) {
    EXPECT_THAT(error_of<UsageError>([&] {
                  Trainer trainer(learner, flow, options);
                  (trainer.add(callback), ...);
                  trainer.fit();
                }),
                testing::HasSubstr(concat("needs a Learner with the role ", role)));
    EXPECT_EQ(learner.weight, 0);
  };
  expect_need("GradientScaling", {.accumulate = 2});
  expect_need("GradientScaling", {.scale_gradients = {{"*", 2}}});
  expect_need("Freezing", {.freeze = {"*"}});
  expect_need("ValueClipping", {.clip_value = 1});
  expect_need("NormClipping", {.clip_norm = 1});
  expect_need("NormClipping", {.non_finite = NonFinite::skip});
  expect_need("Evaluating", {.quiet = true}, Validate(flow));
  expect_need("WeightAveraging", {.quiet = true}, Ema());
  expect_need("Tuning", {.quiet = true}, Schedule("lr", cosine(0.1)));
}

TEST_F(LearnersRoles, OptimizerStateIsNotDroppedInSilence) {
  struct WithState final : MinimalLearner, roles::OptimizerState {
    NamedArrays optimizer_state() const override { return weights(); }
    void load_optimizer_state(const NamedArrays& state) override { load_weights(state); }
  };
  const auto fit = [&](Learner&& learner) {
    Trainer(learner, numbers(4).batch(1), {.run_dir = folder, .quiet = true}).add(stop_at(2)).fit();
  };
  fit(WithState());
  EXPECT_THAT(error_of<UsageError>([&] { fit(MinimalLearner()); }),
              testing::HasSubstr("the role OptimizerState"));
}

}  // namespace
}  // namespace stoker
