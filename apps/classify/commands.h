#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "recipe.h"
#include "stoker/formats/open.h"
#include "stoker/train/trainer.h"

namespace classify {

struct TrainArguments {
  std::string data;
  std::string validation_data;
  std::string test_data;
  /// For all three, but each has its own split.
  stoker::OpenOptions open_options;
  std::string validation_split;
  std::string test_split;
  double validation_share = 0.1;
  std::string run_dir;
  RecipeChoices choices;
  std::int64_t epochs = 10;
  std::int64_t batch_size = 64;
  std::optional<double> learning_rate;
  double weight_decay = 0.01;
  std::uint64_t seed = 0;
  std::string sync = "all-reduce";
  std::int64_t sync_every = 10;
  std::int64_t checkpoint_every = 0;
  stoker::Resume resume = stoker::Resume::automatic;
  std::string device;
  std::optional<int> loader_threads;
  bool quiet = false;
  bool json = false;
};

struct PredictArguments {
  std::string run_dir;
  std::vector<std::string> images;
  std::int64_t top = 1;
  std::string device;
  bool json = false;
  bool csv = false;
};

void train(const TrainArguments& arguments);
void predict(const PredictArguments& arguments);

}  // namespace classify
