// The run that release 0.1 wrote from C++; see tests/released/README.md.
#include <torch/nn/modules/linear.h>
#include <torch/optim/adam.h>
#include <torch/optim/adamw.h>
#include <torch/utils.h>

#include "stoker/torch/learner.h"
#include "support/hooks.h"
#include "support/support.h"

namespace stoker {
namespace {

constexpr std::int64_t epochs = 3;
constexpr std::int64_t saved_step = 4;

/// Edit it only to follow a change of the API. Nothing in it depends on LibTorch's generator.
struct ReleasedProgram {
  ReleasedProgram() {
    const torch::NoGradGuard no_gradients;
    model->weight.fill_(0.25);
    model->bias.fill_(-1);
  }

  at::Tensor loss(const at::Tensor& inputs) {
    return (model(inputs).squeeze(1) - inputs.prod(1)).square().mean();
  }

  History train(const fs::path& run_dir, std::int64_t last_step = -1) {
    const auto step = [&](const TensorBatch& batch) -> Outputs {
      return {{"loss", loss(batch["x"])}};
    };
    TorchLearner learner(model, optimizer, step, {.device = at::kCPU, .fused = is_fused});
    return Trainer(learner, flow, {.run_dir = run_dir, .quiet = true, .log_every = 1})
        .add(Validate(flow))
        .add(KeepBest("val/loss"))
        .add(Schedule("lr", piecewise({{0, 0.1}, {2, 0.01}})))
        .add(stop_at(last_step))
        .fit({.epochs = epochs});
  }

  /// The same without the Trainer. Returns each step's loss.
  std::vector<double> train_plainly() {
    std::vector<double> losses;
    for (std::int64_t epoch = 0; epoch < epochs; ++epoch) {
      optimizer.param_groups()[0].options().set_lr(epoch < 2 ? 0.1 : 0.01);
      for (const Batch& batch : flow.epoch(epoch)) {
        optimizer.zero_grad();
        const at::Tensor value = loss(to_tensor(batch["x"]));
        value.backward();
        optimizer.step();
        losses.push_back(value.item<double>());
      }
    }
    return losses;
  }

  bool is_fused = false;
  torch::nn::Linear model{2, 1};
  torch::optim::Adam optimizer{model->parameters(), 0.1};
  DataFlow flow = from_items(Batch{{"x", to_array(at::arange(20.0F).view({10, 2}) / 8)}})
                      .seed(1)
                      .shuffle()
                      .batch(4);
};

using Released = FolderTest;

TEST_F(Released, TheRunGoesOnToTheEndOfAPlainLoop) {
  fs::copy(STOKER_RELEASED "/0.1/cpp-run", folder, fs::copy_options::recursive);
  ReleasedProgram plain;
  ReleasedProgram resumed;
  EXPECT_THAT(resumed.train(folder).values("loss"),
              testing::Pointwise(testing::DoubleNear(1e-4), plain.train_plainly()));
  EXPECT_THAT(read_text(folder / "log.txt"), HasSubstr("from step 4, in epoch 2 of 3."));
  EXPECT_TRUE(at::allclose(resumed.model->weight, plain.model->weight, 1e-5, 1e-5));
  EXPECT_TRUE(at::allclose(resumed.model->bias, plain.model->bias, 1e-5, 1e-5));
  EXPECT_THAT(warnings, IsEmpty());
}

TEST_F(Released, TheRunGoesOnWithFusedSteps) {
  fs::copy(STOKER_RELEASED "/0.1/cpp-run", folder, fs::copy_options::recursive);
  ReleasedProgram resumed;
  resumed.is_fused = true;
  EXPECT_THAT(resumed.train(folder).values("loss"),
              testing::Pointwise(testing::DoubleNear(1e-4), ReleasedProgram().train_plainly()));
  EXPECT_THAT(read_text(folder / "log.txt"), HasSubstr("from step 4, in epoch 2 of 3."));
}

TEST_F(Released, TheOptimizerStateOfThePythonRunLoads) {
  const NamedArrays saved =
      load_safetensors(STOKER_RELEASED
                       "/0.1/python-run/checkpoints/step-000000004/optimizer.safetensors")
          .arrays;
  const auto model = std::make_shared<torch::nn::Module>();
  const auto layer = model->register_module("1", torch::nn::Linear(48, 2));
  torch::optim::AdamW optimizer(model->parameters());
  TorchLearner(model, optimizer, {}, {.device = at::kCPU}).load_optimizer_state(saved);
  const auto& state = dynamic_cast<const torch::optim::AdamWParamState&>(
      *optimizer.state().at(layer->weight.unsafeGetTensorImpl()));
  EXPECT_EQ(state.step(), 4);
  EXPECT_EQ(to_array(state.exp_avg()), saved.at("1.weight.exp_avg"));
  EXPECT_EQ(to_array(state.exp_avg_sq()), saved.at("1.weight.exp_avg_sq"));
}

// For write_released.py, which starts it in the new release's folder.
TEST_F(Released, DISABLED_Write) {
  ASSERT_FALSE(is_present("cpp-run"));
  EXPECT_EQ(ReleasedProgram().train("cpp-run", saved_step).values("loss").size(), saved_step);
}

}  // namespace
}  // namespace stoker
