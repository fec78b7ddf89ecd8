// Modes, frozen parts, whole-set metrics and updates of one's own, against loops written by hand.
#include <ATen/autocast_mode.h>
#include <torch/nn/modules/batchnorm.h>
#include <torch/nn/modules/container/sequential.h>
#include <torch/nn/modules/dropout.h>
#include <torch/nn/modules/linear.h>
#include <torch/optim/adam.h>
#include <torch/utils.h>

#include "stoker/torch/learner.h"
#include "support/hooks.h"
#include "support/support.h"
#include "support/thread_group.h"

namespace stoker::fine_tuning {
namespace {

namespace nn = torch::nn;

DataFlow rows() {
  const at::Tensor inputs = at::arange(52.0F).view({13, 4}).sin();
  return from_items(Batch{{"x", to_array(inputs)}, {"label", to_array(inputs.argmax(1) % 2)}});
}

DataFlow batches() { return rows().take(12).shuffle().batch(4); }

struct Model : nn::Module {
  explicit Model(double dropout = 0.3, double start = 0) : drop(dropout) {
    body->push_back(first);
    body->push_back(norm);
    body->push_back(drop);
    const at::NoGradGuard no_gradients;
    for (const at::Tensor& parameter : parameters()) {  // Threads share the global generator.
      parameter.copy_((at::arange(parameter.numel()) + start).cos().view_as(parameter));
    }
  }

  void train(bool on) override {
    Module::train(on);
    norm->train(on && !fixes_norm);
  }

  at::Tensor forward(const at::Tensor& inputs) { return head(body->forward(inputs)); }

  bool fixes_norm = false;
  nn::Linear first{4, 3};
  nn::BatchNorm1d norm{3};
  nn::Dropout drop;
  nn::Sequential body = register_module("body", nn::Sequential());
  nn::Linear head = register_module("head", nn::Linear(3, 2));
  at::Tensor turns = register_buffer("turns", at::zeros({}));
};

struct Program {
  explicit Program(std::shared_ptr<Model> given = std::make_shared<Model>(),
                   const steps::ClassificationOptions& options = {.input = "x"})
      : model(std::move(given)), step(steps::classification(model, options)) {}

  template <typename... Callbacks>
  History fit(TrainerOptions options = {}, const Callbacks&... callbacks) {
    options.quiet = true;
    learner.emplace(model, optimizer, step, TorchLearnerOptions{.device = at::kCPU});
    Trainer trainer(*learner, batches(), options);
    (trainer.add(callbacks), ...);
    return trainer.add(Validate(batches())).fit({.epochs = 3});
  }

  void freeze_body(bool frozen) const {
    for (const at::Tensor& parameter : model->body->parameters()) {
      parameter.set_requires_grad(!frozen);
    }
  }

  std::int64_t norm_updates() const {
    return model->norm->num_batches_tracked.item<std::int64_t>();
  }

  std::shared_ptr<Model> model;
  StepFunction step;
  torch::optim::Adam optimizer{model->parameters(), 0.05};
  std::optional<TorchLearner> learner;
};

using FineTuning = FolderTest;

TEST_F(FineTuning, APartThatArrivesInEvaluationModeTrainsUnlessItIsFrozen) {
  for (const bool is_frozen : {false, true}) {
    Program program;
    program.model->body->eval();
    program.freeze_body(is_frozen);
    program.fit();
    EXPECT_EQ(program.norm_updates(), is_frozen ? 0 : 9);
    EXPECT_EQ(program.model->drop->is_training(), !is_frozen);
  }
}

TEST_F(FineTuning, ALayerAnOverrideAndFreezeKeepTheStatistics) {
  Program layer;
  layer.model->norm->eval();
  layer.fit();
  Program overriding;
  overriding.model->fixes_norm = true;
  overriding.fit();
  Program freezing;
  freezing.fit({.freeze = {"body.*"}});
  for (const Program* program : {&layer, &overriding, &freezing}) {
    EXPECT_EQ(program->norm_updates(), 0);
  }
  EXPECT_TRUE(freezing.model->norm->is_training());
}

TEST_F(FineTuning, UnfreezingIntoANewGroupResumesFromAnyStep) {
  const auto run = [&](const fs::path& run_dir, std::int64_t stop) {
    Program program;
    program.optimizer.param_groups()[0].params() = program.model->head->parameters();
    program.freeze_body(true);
    program.model->body->eval();
    const Hooks unfreeze([&](std::string_view hook, stoker::Run& at) {
      if (hook == "before_epoch" && at.progress().epoch == 1) {
        program.freeze_body(false);
        program.optimizer.add_param_group(program.model->body->parameters());
      }
    });
    program.fit({.run_dir = run_dir}, unfreeze, stop_at(stop));
    return program.learner->weights();
  };
  for (int stop = 1; stop < 9; ++stop) {
    run(folder, stop);
  }
  const NamedArrays whole = run({}, -1);
  EXPECT_EQ(run(folder, -1), whole);
  EXPECT_EQ(whole.at("body.1.num_batches_tracked").item<std::int64_t>(), 6);
}

TEST_F(FineTuning, ARerunNamesAChangedModuleStepOrFrozenWeight) {
  const auto run = [&](double dropout, double start, double smoothing) {
    Program(std::make_shared<Model>(dropout, start), {.input = "x", .label_smoothing = smoothing})
        .fit({.run_dir = folder, .freeze = {"body.0.*"}});
  };
  run(0.25, 0, 0);
  run(0.25, 0, 0);
  const auto refuses = [](const char* text) {
    return testing::ThrowsMessage<UsageError>(HasSubstr(text));
  };
  EXPECT_THAT([&] { run(0.5, 0, 0); }, refuses("'body.2' was torch::nn::Dropout(p=0.25"));
  EXPECT_THAT([&] { run(0.25, 1, 0); }, refuses("frozen weights 'body.0.bias', 'body.0.weight'"));
  EXPECT_THAT([&] { run(0.25, 0, 0.5); }, refuses("label_smoothing was 0 and is now 0.5"));
}

TEST_F(FineTuning, ValidationChangesNothingRepeatsAndIsAllThatInspectLeavesInEvaluationMode) {
  Program program;
  std::int64_t evaluated = 0;
  program.step = [&](const TensorBatch& batch) {
    evaluated += program.model->is_training() ? 0 : batch.count();
    program.model->train(true);
    return Outputs{{"loss", program.model->forward(batch["x"]).square().mean()}};
  };
  const History history = program.fit({}, Inspect());
  EXPECT_EQ(program.norm_updates(), 9);
  EXPECT_EQ(evaluated, 3 * 12);
  EXPECT_EQ(evaluate(*program.learner, batches()).at("loss"), history.values("val/loss").back());
}

TEST_F(FineTuning, EmaLeavesFrozenWeightsAndOtherBuffersAsTheyAre) {
  Program program;
  const Periodic count([&](stoker::Run& /*run*/) { program.model->turns.add_(1); },
                       {.every_steps = 1});
  program.fit({.freeze = {"body.0.*"}}, Ema(0.9), count);
  const NamedArrays average = program.learner->average();
  const NamedArrays weights = program.learner->weights();
  for (const auto& [name, weight] : weights) {
    const bool is_taken =
        name.starts_with("body.0") || name == "turns" || name.ends_with("tracked");
    EXPECT_EQ(average.at(name) == weight, is_taken) << name;
  }
}

TEST_F(FineTuning, ManualSeedChangesDropoutAndFitLeavesTheProcessAsItWas) {
  const auto run = [](std::uint64_t seed) {
    Program program;
    torch::manual_seed(seed);
    const at::Tensor state = at::detail::getDefaultCPUGenerator().get_state();
    program.fit();
    EXPECT_TRUE(state.equal(at::detail::getDefaultCPUGenerator().get_state()));
    EXPECT_FALSE(at::globalContext().deterministicAlgorithms());
    return program.learner->weights();
  };
  at::globalContext().setDeterministicAlgorithms(false, false);
  EXPECT_EQ(run(1), run(1));
  EXPECT_NE(run(1), run(2));
}

TEST_F(FineTuning, ClassWeightsAreThoseOfCrossEntropyAndFloatLabelsAreExplained) {
  Program program(std::make_shared<Model>(), {.input = "x", .class_weights = {1, 5}});
  const History history = program.fit();
  const TensorBatch all(*rows().take(12).batch(12).begin());
  program.model->eval();
  const at::Tensor loss = at::cross_entropy_loss(program.model->forward(all["x"]), all["label"],
                                                 at::tensor({1.0F, 5.0F}));
  EXPECT_NEAR(history.values("val/loss").back(), loss.item<double>(), 1e-6);
  EXPECT_THAT([] { Program(std::make_shared<Model>(), {.input = "x", .target = "x"}).fit(); },
              testing::ThrowsMessage<UsageError>(HasSubstr("'x' holds floats")));
}

TEST_F(FineTuning, AnUpdateRunsItsBackwardPassOutsideAutocast) {
  Program program;
  nn::Linear& layer = program.model->first;
  const auto in_float32 = [&](const TensorBatch& batch) {
    const c10::impl::ExcludeDispatchKeyGuard no_autocast(c10::autocast_dispatch_keyset);
    return layer(batch["x"]).square().mean();
  };
  const auto update = [&](const TensorBatch& batch) {
    const at::Tensor loss = in_float32(batch);
    loss.backward();
    return Outputs{{"loss", loss}, {"narrow", Raw(layer(batch["x"]))}};
  };
  TorchLearner learner(program.model, program.optimizer, {},
                       {.device = at::kCPU, .precision = Precision::bfloat16, .update = update});
  const Batch batch = *batches().begin();
  EXPECT_EQ(learner.update(batch).at("narrow").fetch().dtype(), DType::bfloat16);
  const at::Tensor gradient = layer->weight.grad().clone();
  layer->zero_grad();
  in_float32(TensorBatch(batch)).backward();
  EXPECT_TRUE(gradient.equal(layer->weight.grad()));
}

/// The labels, as the digits of a binary number.
struct Labels : Metric {
  void reset() override { number = 0; }
  void update(const NamedArrays& outputs) override {
    for (const std::int64_t label : outputs.at("label").values<std::int64_t>()) {
      number = 2 * number + static_cast<double>(label);
    }
  }
  Metrics compute() override { return {{"labels", number}}; }

  double number = 0;
};

/// With Adam, averaging the weights would give others. Some ranks have no part of the last batch.
std::pair<at::Tensor, double> train_on(int size) {
  std::vector<std::pair<at::Tensor, double>> results(size);
  on_ranks(size, [&](const std::shared_ptr<Group>& group) {
    Program program;
    const auto step = [&](const TensorBatch& batch) {
      const at::Tensor scores = program.model->head(program.model->first(batch["x"]));
      return Outputs{{"loss", at::cross_entropy_loss(scores, batch["label"])},
                     {"label", Raw(batch["label"])}};
    };
    const auto update = [&](const TensorBatch& batch) {
      for (int turn = 0; turn < 2; ++turn) {
        step(batch).at("loss").value.backward();
        program.optimizer.step();
      }
      return step(batch);
    };
    TorchLearner learner(program.model, program.optimizer, step,
                         {.device = at::kCPU, .update = update});
    const History history =
        Trainer(learner, rows().batch(4), {.quiet = true, .group = group})
            .add(Validate(rows().batch(4), {.metrics = {std::make_shared<Labels>()}}))
            .fit({.epochs = 2});
    results[group->rank()] = {program.model->first->weight, history.values("val/labels").back()};
  });
  for (const auto& [weight, labels] : results) {
    EXPECT_TRUE(weight.equal(results[0].first));
    EXPECT_EQ(labels, results[0].second);
  }
  return results[0];
}

TEST_F(FineTuning, AnUpdateAndAWholeSetMetricGiveTheSameOnAnyNumberOfRanks) {
  Labels expected;
  expected.update({{"label", (*rows().batch(13).begin())["label"]}});
  const at::Tensor alone = train_on(1).first;
  for (const int size : {1, 2, 3}) {
    const auto [weight, labels] = train_on(size);
    EXPECT_TRUE(weight.allclose(alone, 1e-4, 1e-6));
    EXPECT_EQ(labels, expected.number);
  }
}

}  // namespace
}  // namespace stoker::fine_tuning
