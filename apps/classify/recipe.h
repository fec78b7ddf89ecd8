#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "stoker/data/data_flow.h"

namespace classify {

/// What the user asked for. The rest is chosen from the data.
struct RecipeChoices {
  std::string model = "small";
  std::optional<int> size;
  std::string augment = "auto";
};

/// All that is needed, beside the weights, to classify an image as the run does.
struct Recipe {
  std::string model;
  std::vector<std::string> classes;
  /// The network sees `size` x `size` pixels: the middle of the image, once its shorter side has
  /// been scaled to `resize`, or with `stretch` both its sides.
  int size = 0;
  int resize = 0;
  bool stretch = false;
  /// One value for grey input, and three for RGB.
  std::vector<double> mean;
  std::vector<double> std;
  std::string augment;

  int channels() const { return static_cast<int>(mean.size()); }

  /// Turn a flow's images into the network's input.
  stoker::DataFlow for_training(const stoker::DataFlow& flow) const;
  stoker::DataFlow for_evaluation(const stoker::DataFlow& flow) const;
};

/// Looks at a fixed few hundred of the images, so the same data always gives the same recipe.
Recipe choose_recipe(const stoker::DataFlow& data, const RecipeChoices& choices);

/// A run keeps its recipe in classifier.json.
void save_recipe(const Recipe& recipe, const std::filesystem::path& run_dir);
Recipe load_recipe(const std::filesystem::path& run_dir);

/// The run's best weights, or its last if it had no validation.
std::filesystem::path trained_weights(const std::filesystem::path& run_dir);

}  // namespace classify
