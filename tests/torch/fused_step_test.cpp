#include <torch/nn/module.h>
#include <torch/optim.h>
#include <torch/utils.h>

#include "stoker/torch/learner.h"
#include "support/support.h"

namespace stoker {
namespace {

using MakeOptimizer =
    std::function<std::unique_ptr<torch::optim::Optimizer>(const std::vector<at::Tensor>&)>;

template <typename Optimizer>
MakeOptimizer maker_of(const auto& options) {
  return [=](const std::vector<at::Tensor>& parameters) {
    return std::make_unique<Optimizer>(parameters, options);
  };
}

/// Parameters of several types and layouts in two groups, stepped with seeded gradients.
struct Stepped {
  Stepped(const MakeOptimizer& make, bool fused, at::ScalarType last_type = at::kDouble) {
    torch::manual_seed(0);
    const at::Tensor filters =
        torch::randn({5, 3, 3, 3}).contiguous(at::MemoryFormat::ChannelsLast);
    optimizer = make({model->register_parameter("filters", filters),
                      model->register_parameter("late", torch::randn({37})),
                      model->register_parameter("unused", torch::randn({2}))});
    optimizer->add_param_group(torch::optim::OptimizerParamGroup(
        {model->register_parameter("other", torch::randn({19}).to(last_type))}));
    optimizer->param_groups()[1].options().set_lr(0.03);
    learner.emplace(model, *optimizer, StepFunction(),
                    TorchLearnerOptions{.device = at::kCPU, .fused = fused});
  }

  void step(int first, int end, bool has_own_layout = false) {
    for (int number = first; number < end; ++number) {
      torch::manual_seed(number);
      for (const auto& named : model->named_parameters()) {
        if (named.key() != "unused" && (named.key() != "late" || number % 3 == 2)) {
          const at::Tensor gradient = at::randn_like(named.value());
          named.value().mutable_grad() = has_own_layout ? gradient.contiguous() : gradient;
        }
      }
      learner->apply();
    }
  }

  std::shared_ptr<torch::nn::Module> model = std::make_shared<torch::nn::Module>();
  std::unique_ptr<torch::optim::Optimizer> optimizer;
  std::optional<TorchLearner> learner;
};

void expect_close(const NamedArrays& arrays, const NamedArrays& expected) {
  ASSERT_EQ(arrays.size(), expected.size());
  for (const auto& [name, array] : expected) {
    EXPECT_TRUE(at::allclose(to_tensor(arrays.at(name)), to_tensor(array), 1e-5, 1e-6)) << name;
  }
}

std::vector<MakeOptimizer> optimizers_with_kernels() {
  namespace optim = torch::optim;
  return {
      maker_of<optim::Adam>(optim::AdamOptions(0.01)),
      maker_of<optim::Adam>(optim::AdamOptions(0.01).weight_decay(0.1).betas({0.4, 0.9})),
      maker_of<optim::AdamW>(optim::AdamWOptions(0.01).weight_decay(0.1).amsgrad(true).eps(0.1)),
      maker_of<optim::SGD>(optim::SGDOptions(0.1).weight_decay(0.1)),
      maker_of<optim::SGD>(optim::SGDOptions(0.1).momentum(0.9).dampening(0.5)),
      maker_of<optim::SGD>(optim::SGDOptions(0.1).momentum(0.9).nesterov(true))};
}

TEST(FusedStep, GivesTheWeightsAndStateOfLibTorchsOwnButForRounding) {
  int rounded_differently = 0;
  for (const MakeOptimizer& make : optimizers_with_kernels()) {
    Stepped plain(make, false);
    Stepped fused(make, true);
    plain.step(0, 10);
    fused.step(0, 10);
    expect_close(fused.learner->weights(), plain.learner->weights());
    expect_close(fused.learner->optimizer_state(), plain.learner->optimizer_state());
    rounded_differently += fused.learner->weights() == plain.learner->weights() ? 0 : 1;
  }
  EXPECT_GT(rounded_differently, 0) << "the fused kernels were not used";
}

TEST(FusedStep, ResumesBitForBitAndSharesItsStateWithThePlainStep) {
  for (const MakeOptimizer& make : optimizers_with_kernels()) {
    Stepped whole(make, true);
    Stepped fused(make, true);
    Stepped plain(make, false);
    whole.step(0, 4);
    for (Stepped* resumed : {&fused, &plain}) {
      resumed->learner->load_weights(whole.learner->weights());
      resumed->learner->load_optimizer_state(whole.learner->optimizer_state());
      resumed->step(4, 10);
    }
    whole.step(4, 10);
    EXPECT_EQ(fused.learner->weights(), whole.learner->weights());
    expect_close(plain.learner->weights(), whole.learner->weights());
  }
}

TEST(FusedStep, LeavesWhatItHasNoKernelForToTheOptimizer) {
  const auto expect_plain = [](const MakeOptimizer& make, at::ScalarType type, bool own_layout) {
    Stepped plain(make, false, type);
    Stepped fused(make, true, type);
    plain.step(0, 4, own_layout);
    fused.step(0, 4, own_layout);
    EXPECT_EQ(fused.learner->weights(), plain.learner->weights());
  };
  const MakeOptimizer adam = optimizers_with_kernels().front();
  expect_plain(adam, at::kBFloat16, false);
  expect_plain(adam, at::kFloat, true);
  expect_plain(maker_of<torch::optim::RMSprop>(torch::optim::RMSpropOptions()), at::kFloat, false);
}

}  // namespace
}  // namespace stoker
