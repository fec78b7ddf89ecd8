#include <torch/optim/adamw.h>
#include <torch/utils.h>

#include <algorithm>
#include <iostream>
#include <utility>

#include "base/encoding/json.h"
#include "base/encoding/text.h"
#include "commands.h"
#include "models.h"
#include "stoker/stoker.h"
#include "stoker/torch/learner.h"

namespace classify {
namespace {

using stoker::DataFlow;

/// Once the Trainer has accepted the folder: checks the test data, which would otherwise fail only
/// at the very end, and saves and announces the recipe.
class Prepare final : public stoker::Callback {
 public:
  Prepare(Recipe recipe, std::optional<DataFlow> test)
      : recipe_(std::move(recipe)), test_(std::move(test)) {}

  std::string name() const override { return "Prepare"; }

  void before_run(stoker::Run& run) override {
    if (test_ && run.group().rank() == 0 && run.progress().step == 0) {
      std::ranges::for_each(test_->epoch(0), [](const stoker::Batch& /*batch*/) {});
    }
    if (!run.holds_run_dir()) {
      return;
    }
    save_recipe(recipe_, run.run_dir());
    run.announce(stoker::concat(
        "Training '", recipe_.model, "' on ", stoker::format_count(run.flow().sample_count()),
        " images in ", recipe_.classes.size(), " classes: ", recipe_.size, " x ", recipe_.size,
        recipe_.channels() == 1 ? " grey" : " RGB", ", augmentation '", recipe_.augment, "'."));
  }

 private:
  Recipe recipe_;
  std::optional<DataFlow> test_;
};

struct Flows {
  DataFlow training;
  std::optional<DataFlow> validation;
  std::optional<DataFlow> test;
};

Flows make_flows(const DataFlow& data, const Recipe& recipe, const TrainArguments& arguments) {
  const auto for_evaluation = [&](const DataFlow& flow) {
    return recipe.for_evaluation(flow)
        .batch(arguments.batch_size)
        .prefetch({.threads = arguments.loader_threads});
  };
  const auto open_matched = [&](const std::string& given, const std::string& split) {
    const std::string& path = given.empty() ? arguments.data : given;
    stoker::OpenOptions options = arguments.open_options;
    options.split = split;
    const DataFlow flow = stoker::open(path, options);
    return for_evaluation(
        stoker::with_place(path, [&] { return flow.with_classes(recipe.classes); }));
  };
  Flows flows{data.with_classes(recipe.classes)};
  if (!arguments.validation_data.empty() || !arguments.validation_split.empty()) {
    flows.validation = open_matched(arguments.validation_data, arguments.validation_split);
  } else if (arguments.validation_share > 0) {
    const auto [kept, held_out] = flows.training.split(arguments.validation_share);
    flows = {kept, for_evaluation(held_out)};
  }
  if (!arguments.test_data.empty() || !arguments.test_split.empty()) {
    flows.test = open_matched(arguments.test_data, arguments.test_split);
  }
  // Batch norm cannot learn from one image, which a rank might get of a short last batch.
  const std::int64_t samples = flows.training.size();
  const std::int64_t rest = samples % arguments.batch_size;
  const bool drop_last = samples > rest && rest > 0 && rest < 2 * stoker::world()->size();
  flows.training = recipe.for_training(flows.training.seed(arguments.seed).shuffle())
                       .batch(arguments.batch_size, {.drop_last = drop_last})
                       .prefetch({.threads = arguments.loader_threads});
  return flows;
}

stoker::Sync sync_of(const TrainArguments& arguments) {
  if (arguments.sync == "local") {
    return stoker::LocalSteps{arguments.sync_every};
  }
  if (arguments.sync == "server") {
    return stoker::ParameterServer{.every_steps = arguments.sync_every};
  }
  return stoker::AllReduce{};
}

/// Scores the weights that `predict` will use.
void report(stoker::Learner& learner, const Flows& flows, const TrainArguments& arguments) {
  const std::filesystem::path weights = trained_weights(arguments.run_dir);
  learner.load_weights(stoker::load_safetensors(weights).arrays);
  stoker::Json json = {{"weights", weights.string()}};
  std::string text;
  const auto score = [&](const std::optional<DataFlow>& flow, const char* key, const char* title) {
    if (flow) {
      const double accuracy = stoker::evaluate(learner, *flow).at("accuracy");
      json[key] = accuracy;
      text += stoker::concat(title, " accuracy: ", stoker::format_fixed(100 * accuracy, 2), "% of ",
                             stoker::format_count(flow->sample_count()), " images\n");
    }
  };
  score(flows.validation, "val_accuracy", "Validation");
  score(flows.test, "test_accuracy", "Test");
  std::cout << (arguments.json ? stoker::to_text(json)
                               : stoker::printable(text + "Weights: " + weights.string()))
            << "\n";
}

}  // namespace

void train(const TrainArguments& arguments) {
  const at::Device device = device_named(arguments.device);
  const DataFlow data = stoker::open(arguments.data, arguments.open_options);
  const Recipe recipe =
      stoker::with_place(arguments.data, [&] { return choose_recipe(data, arguments.choices); });
  const Flows flows = make_flows(data, recipe, arguments);

  torch::manual_seed(arguments.seed);
  const std::shared_ptr<Network> network = make_network(recipe);
  const double rate = arguments.learning_rate.value_or(recipe.model == "small" ? 3e-3 : 1e-3);
  torch::optim::AdamW optimizer(
      network->parameters(), torch::optim::AdamWOptions(rate).weight_decay(arguments.weight_decay));
  stoker::TorchLearner learner(network, optimizer, stoker::steps::classification(network),
                               {.device = device, .fused = true});

  stoker::Trainer trainer(learner, flows.training,
                          {.run_dir = arguments.run_dir,
                           .resume = arguments.resume,
                           .quiet = arguments.quiet,
                           .handle_signals = true,
                           .sync = sync_of(arguments)});
  trainer.add(Prepare(recipe, flows.test))
      .add(stoker::Schedule("lr", stoker::cosine(rate, {.warmup_epochs = 0.5})))
      .add(stoker::Checkpoint({.every_steps = arguments.checkpoint_every}))
      .add(stoker::Inspect({.every_minutes = 5}));
  if (flows.validation) {
    trainer.add(stoker::Validate(*flows.validation))
        .add(stoker::KeepBest("val/accuracy", {.mode = stoker::Mode::max}));
  }
  trainer.fit({.epochs = arguments.epochs});
  if (stoker::world()->rank() == 0) {
    report(learner, flows, arguments);
  }
}

}  // namespace classify
