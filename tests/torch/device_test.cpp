// These run on the GPU if there is one, and otherwise on the CPU.
#include <torch/cuda.h>
#include <torch/nn/modules/batchnorm.h>
#include <torch/nn/modules/container/sequential.h>
#include <torch/nn/modules/dropout.h>
#include <torch/nn/modules/linear.h>
#include <torch/optim/adamw.h>
#include <torch/utils.h>

#include <thread>

#include "stoker/torch/learner.h"
#include "stoker/torch/predict.h"
#include "support/hooks.h"
#include "support/support.h"
#include "support/thread_group.h"
#include "torch/collectives.h"
#include "torch/held_tensors.h"

namespace stoker {
namespace {

DataFlow labelled_rows() {
  const at::Tensor inputs = (at::arange(22 * 4) * 7).sin().view({22, 4});
  return from_items(Batch{{"x", to_array(inputs)}, {"label", to_array(inputs.argmax(1))}})
      .shuffle()
      .batch(6);
}

torch::nn::Sequential layers(bool is_noisy) {
  torch::nn::Sequential model(torch::nn::Linear(4, 16));
  if (is_noisy) {
    model->push_back(torch::nn::BatchNorm1d(16));
    model->push_back(torch::nn::Dropout(0.3));
  }
  model->push_back(torch::nn::Linear(16, 4));
  const at::NoGradGuard no_gradients;
  for (const at::Tensor& parameter : model->parameters()) {  // Threads share the generator.
    parameter.copy_((at::arange(parameter.numel()).cos() / 4).view_as(parameter));
  }
  return model;
}

struct Classifier {
  explicit Classifier(const TorchLearnerOptions& options = {}, bool is_noisy = false)
      : model(layers(is_noisy)),
        optimizer(model->parameters(), 0.01),
        learner(
            model, optimizer,
            [this](const TensorBatch& batch) {
              return Outputs{{"loss", loss(batch)}};
            },
            options) {}

  at::Tensor loss(const TensorBatch& batch) {
    return at::cross_entropy_loss(model->forward(batch["x"]), batch["label"]);
  }

  torch::nn::Sequential model;
  torch::optim::AdamW optimizer;
  TorchLearner learner;
};

void expect_close_weights(const NamedArrays& found, const NamedArrays& expected) {
  for (const auto& [name, weight] : expected) {
    EXPECT_TRUE(to_tensor(found.at(name)).allclose(to_tensor(weight), 1e-3, 1e-4)) << name;
  }
}

/// A GPU of its own for each, as far as they go.
at::Device device_of_rank(int rank) {
  const int count = torch::cuda::device_count();  // NOLINT(*-signed-char-misuse)
  return count == 0 ? at::kCPU : at::Device(at::kCUDA, static_cast<at::DeviceIndex>(rank % count));
}

/// Ranks that are threads share the one that runs a GPU's backward passes, so a sum that begins
/// there must not wait for the other rank. This group adds up only when the sum is asked for.
class LateSums final : public Group {
 public:
  explicit LateSums(std::shared_ptr<Group> inner) : inner_(std::move(inner)) {}

  int rank() const override { return inner_->rank(); }
  int size() const override { return inner_->size(); }
  void all_reduce(const Array& array) override { inner_->all_reduce(array); }
  std::function<void()> start_all_reduce(const Array& array) override {
    return [this, array] { all_reduce(array); };
  }
  void broadcast(const Array& array, int root) override { inner_->broadcast(array, root); }
  void send(const Array& bytes, int receiver) override { inner_->send(bytes, receiver); }
  Message receive(std::optional<int> sender) override { return inner_->receive(sender); }

 private:
  std::shared_ptr<Group> inner_;
};

class OnDevice : public FolderTest {};

TEST_F(OnDevice, ASummaryChangesWithAnyChangeOfItsTensor) {
  const at::Tensor tensor = at::arange(9001).sin().to(default_device()).slice(0, 1);
  at::Tensor nudged = tensor.clone();
  EXPECT_EQ(summary_of(nudged), summary_of(tensor));
  nudged[5000] += 1e-6;
  for (const at::Tensor& changed : {nudged, -tensor, tensor.flip(0), tensor.roll(2042)}) {
    EXPECT_NE(summary_of(changed), summary_of(tensor));
  }
}

TEST_F(OnDevice, CompactCheckpointsHoldAllOfTheState) {
  Classifier trained({}, /*is_noisy=*/true);
  Trainer(trained.learner, labelled_rows(), {.run_dir = folder, .quiet = true, .freeze = {"0.*"}})
      .add(Checkpoint({.every_steps = 1, .compact = true}))
      .fit({.epochs = 2});
  EXPECT_EQ(load_safetensors(last_weights(folder)).arrays, trained.learner.weights());
  EXPECT_EQ(load_safetensors(last_weights(folder).replace_filename("optimizer.safetensors")).arrays,
            trained.learner.optimizer_state());
  EXPECT_EQ(names_in(folder / "checkpoints/frozen").size(), 1);
  const HeldArray held = trained.learner.held_state(StatePart::weights).at("0.weight");
  ASSERT_EQ(held.fetch_pinned != nullptr, trained.learner.device().is_cuda());
  EXPECT_TRUE(!held.fetch_pinned || to_tensor(held.fetch_pinned()).is_pinned());
}

TEST_F(OnDevice, WhatADerivedLearnerAddsToItsStateIsSaved) {
  struct Derived : TorchLearner {
    using TorchLearner::TorchLearner;
    NamedArrays optimizer_state() const override { return {{"own", Array::scalar(7)}}; }
  };
  Classifier parts;
  Derived learner(parts.model, parts.optimizer, [&](const TensorBatch& batch) {
    return Outputs{{"loss", parts.loss(batch)}};
  });
  Trainer(learner, labelled_rows(), {.run_dir = folder, .quiet = true}).fit({});
  EXPECT_EQ(load_safetensors(last_weights(folder).replace_filename("optimizer.safetensors")).arrays,
            learner.optimizer_state());
}

TEST_F(OnDevice, TheTrainerEqualsAHandWrittenLoopThere) {
  Classifier by_hand;
  EXPECT_EQ(by_hand.model->parameters()[0].is_cuda(), torch::cuda::is_available());
  std::vector<double> losses;
  for (int epoch = 0; epoch < 3; ++epoch) {
    for (const Batch& batch : labelled_rows().epoch(epoch)) {
      by_hand.optimizer.zero_grad();
      const at::Tensor loss = by_hand.loss(TensorBatch(batch, default_device()));
      loss.backward();
      by_hand.optimizer.step();
      losses.push_back(loss.item<double>());
    }
  }
  for (const bool is_fused : {false, true}) {
    Classifier trained({.fused = is_fused});
    const History history =
        Trainer(trained.learner, labelled_rows(), {.quiet = true, .log_every = 1})
            .fit({.epochs = 3});
    EXPECT_THAT(history.values("loss"), testing::Pointwise(testing::DoubleNear(1e-5), losses));
    EXPECT_EQ(history.values("memory/gpu_mb").empty(), !torch::cuda::is_available());
    expect_close_weights(trained.learner.weights(), by_hand.learner.weights());
  }
}

TEST_F(OnDevice, EveryPrecisionLearnsAndResumesBitForBit) {
  for (const Precision precision : {Precision::full, Precision::bfloat16, Precision::float16}) {
    const bool is_fused = precision != Precision::full;
    const auto train = [&](const std::string& name, std::int64_t stop_step) {
      Classifier classifier({.precision = precision, .fused = is_fused}, /*is_noisy=*/true);
      const fs::path run_dir = folder / concat(name, static_cast<int>(precision));
      const History history = Trainer(classifier.learner, labelled_rows(),
                                      {.run_dir = run_dir, .quiet = true, .clip_norm = 1})
                                  .add(Validate(labelled_rows()))
                                  .add(Ema())
                                  .add(Inspect({.every_steps = 7}))
                                  .add(stop_at(stop_step))
                                  .fit({.epochs = 6});
      return std::pair(classifier.learner.weights(), history.values("val/loss"));
    };
    const auto whole = train("whole", -1);
    EXPECT_NE(train("stopped", 6), whole);
    EXPECT_EQ(train("stopped", -1), whole);
    EXPECT_LT(whole.second.back(), whole.second.front());
  }
}

TEST_F(OnDevice, AMeanOfNothingChangesNoWeight) {
  const auto weights_after = [](const DataFlow& flow) {
    torch::nn::Sequential model = layers(/*is_noisy=*/false);
    torch::optim::AdamW optimizer(model->parameters(), 0.01);
    TorchLearner learner(model, optimizer, [&](const TensorBatch& batch) {
      const at::Tensor counts = batch["id"] != 1;
      const at::Tensor scores = model->forward(batch["id"].to(at::kFloat).expand({1, 4}));
      return Outputs{{"loss", Mean((scores * counts).square().sum() / counts.sum(), counts.sum())}};
    });
    Trainer(learner, flow.batch(1), {.quiet = true}).fit({.epochs = 2});
    return learner.weights();
  };
  EXPECT_EQ(weights_after(numbers(2)), weights_after(numbers(1)));
}

TEST_F(OnDevice, LargeBatchesArriveWholeWithWhatACallbackWroteIntoThem) {
  const at::Tensor rows = at::arange(24 * 100'000).view({24, -1}).remainder(1009);
  Classifier unused;
  std::vector<at::Tensor> sums;
  TorchLearner learner(unused.model, unused.optimizer, [&](const TensorBatch& batch) {
    sums.push_back(batch["x"].sum(1));
    return Outputs{{"loss", unused.model->parameters()[0].sum()}};
  });
  Trainer(learner, from_items(Batch{{"x", to_array(rows)}}).batch(2), {.quiet = true})
      .add(Hooks([](std::string_view hook, stoker::Run& run) {
        std::this_thread::sleep_for(std::chrono::milliseconds(2));
        if (hook == "before_step" && run.progress().step == 7) {
          to_tensor(run.batch()["x"]).zero_();
        }
      }))
      .fit({.epochs = 1});
  const at::Tensor expected = rows.sum(1);
  expected.slice(0, 14, 16).zero_();
  EXPECT_TRUE(at::cat(sums).cpu().equal(expected));
}

TEST_F(OnDevice, ABatchThatTakesSeveralThreadsArrivesInItsLayout) {
  const at::Tensor pixels = at::arange(3 * 900 * 700 * 3).view({3, 900, 700, 3}).to(at::kFloat);
  const Array stored = to_array(pixels);
  const Array images = stored.view({DType::float32, {3, 3, 900, 700}, Layout::channels_last});
  const TensorBatch batch(Batch{{"image", images}}, default_device());
  EXPECT_TRUE(batch["image"].is_contiguous(at::MemoryFormat::ChannelsLast));
  EXPECT_TRUE(batch["image"].cpu().equal(pixels.permute({0, 3, 1, 2})));
}

TEST_F(OnDevice, TwoRanksGiveTheWeightsOfOne) {
  Classifier lone;
  Trainer(lone.learner, labelled_rows(), {.quiet = true}).fit({.epochs = 2});
  std::vector<NamedArrays> weights(2);
  on_ranks(2, [&](const std::shared_ptr<Group>& group) {
    Classifier classifier({.device = device_of_rank(group->rank())});
    Trainer(classifier.learner, labelled_rows(),
            {.quiet = true, .group = std::make_shared<LateSums>(group)})
        .fit({.epochs = 2});
    weights[group->rank()] = classifier.learner.weights();
  });
  EXPECT_EQ(weights[0], weights[1]);
  expect_close_weights(weights[0], lone.learner.weights());
}

// With a rank for each GPU, this is NCCL.
TEST_F(OnDevice, ASumComesAfterWhatMakesItAndBeforeWhatReadsIt) {
  const int size = std::max<int>(torch::cuda::device_count(), 1);  // NOLINT(*-signed-char-misuse)
  on_ranks(size, [&](const std::shared_ptr<Group>& group) {
    const at::Device device = device_of_rank(group->rank());
    Collectives collectives(*group, device);
    EXPECT_EQ(collectives.uses_nccl(), device.is_cuda());
    for (const at::ScalarType type : {at::kFloat, at::kDouble, at::kBFloat16, at::kHalf}) {
      const at::Tensor like = at::empty({}, at::device(device).dtype(type));
      const at::Tensor ones = at::ones({256, 256}, Collectives::options_for_sums(like));
      const at::Tensor part = ones.mm(ones) / 256;
      collectives.start_sum(part)();
      EXPECT_TRUE(part.equal(ones * size)) << type;
    }
  });
}

TEST_F(OnDevice, PredictionsEqualTheCpus) {
  const auto scores_on = [](at::Device device) {
    torch::nn::Sequential model = layers(/*is_noisy=*/true);
    model->to(device);
    const TorchModel wrapped(model, [&](const TensorBatch& batch) {
      return NamedTensors{{"scores", model->forward(batch["x"])}};
    });
    return to_tensor(predict(wrapped, labelled_rows())["scores"]);
  };
  EXPECT_TRUE(scores_on(default_device()).allclose(scores_on(at::kCPU), 1e-4, 1e-5));
}

}  // namespace
}  // namespace stoker
