#include "recipe.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "io/sealed_file.h"
#include "stoker/stoker.h"

namespace classify {

STOKER_JSON_FIELDS(Recipe, model, classes, size, resize, stretch, mean, std, augment)

namespace {

namespace image = stoker::image;

constexpr stoker::JsonFormat recipe_format{"stoker-classifier", 1};
constexpr std::string_view recipe_name = "classifier.json";
constexpr int surveyed_images = 512;
constexpr int min_side = 8;
constexpr int max_tiny_side = 64;
constexpr std::int64_t max_classes = 1'000'000;

/// What some of the images are like.
struct Survey {
  void add(const stoker::Array& pixels) {
    const std::int64_t channels = pixels.shape()[2];
    grey = grey && channels == 1;
    longest_side = std::max({longest_side, pixels.shape()[0], pixels.shape()[1]});
    // Every image counts alike, whatever its size.
    const std::span<const std::uint8_t> levels = pixels.bytes();
    const auto count = static_cast<double>(pixels.shape()[0] * pixels.shape()[1]);
    for (int channel = 0; channel < 3; ++channel) {
      std::int64_t sum = 0;
      std::int64_t squares = 0;
      for (std::size_t at = channel % channels; at < levels.size(); at += channels) {
        sum += levels[at];
        squares += std::int64_t{levels[at]} * levels[at];
      }
      sums[channel] += static_cast<double>(sum) / count / 255;
      square_sums[channel] += static_cast<double>(squares) / count / (255 * 255);
    }
    ++images;
  }

  int images = 0;
  bool grey = true;
  std::int64_t longest_side = 0;
  std::array<double, 3> sums{};
  std::array<double, 3> square_sums{};
};

Survey survey(const stoker::DataFlow& data) {
  Survey result;
  for (const stoker::Sample& sample :
       data.shuffle()
           .map(image::Decode({.color = image::Color::keep, .dtype = stoker::DType::uint8}))
           .epoch(0)) {
    if (sample.find("label") == nullptr) {
      throw stoker::DataError("the images have no labels; put them in one folder for each class");
    }
    result.add(sample["image"]);
    if (result.images == surveyed_images) {
      break;
    }
  }
  if (result.images == 0) {
    throw stoker::DataError("there are no images to train on");
  }
  return result;
}

/// Bare labels are named by their numbers, which takes a pass to find the highest.
std::vector<std::string> classes_of(const stoker::DataFlow& data) {
  std::vector<std::string> classes = data.classes();
  if (!classes.empty()) {
    return classes;
  }
  stoker::Reader reader = data.read({.end_epoch = 1, .keep_encoded = true});
  while (const std::optional<stoker::Sample> sample = reader.next()) {
    const auto label = (*sample)["label"].item<std::int64_t>();
    if (label < 0 || label >= max_classes) {
      throw stoker::DataError("expected labels to be class indices from 0 to ", max_classes - 1,
                              ", got ", label);
    }
    while (std::ssize(classes) <= label) {
      classes.push_back(std::to_string(classes.size()));
    }
  }
  return classes;
}

double rounded(double value) { return std::round(value * 1000) / 1000; }

image::Decode decoding(const Recipe& recipe) {
  return image::Decode({recipe.channels() == 1 ? image::Color::grey : image::Color::rgb});
}

image::Resize resizing(const Recipe& recipe) {
  return recipe.stretch ? image::Resize(recipe.resize, recipe.resize)
                        : image::Resize(recipe.resize);
}

image::ToTensor to_tensor(const Recipe& recipe) {
  return {recipe.mean, recipe.std, {.channels_last = true}};
}

}  // namespace

stoker::DataFlow Recipe::for_training(const stoker::DataFlow& flow) const {
  if (augment == "crop") {
    // Runs here are short, and learn little from the usual crops of as little as 8%.
    return flow.map(decoding(*this), image::RandomResizedCrop(size, {.scale = {0.35, 1}}),
                    image::RandomFlip(), to_tensor(*this));
  }
  if (augment == "shift") {
    return flow.map(decoding(*this), resizing(*this),
                    image::RandomCrop(size, {.padding = size / 8}), image::RandomFlip(),
                    to_tensor(*this));
  }
  return for_evaluation(flow);
}

stoker::DataFlow Recipe::for_evaluation(const stoker::DataFlow& flow) const {
  return flow.map(decoding(*this), resizing(*this), image::CenterCrop(size), to_tensor(*this));
}

Recipe choose_recipe(const stoker::DataFlow& data, const RecipeChoices& choices) {
  const Survey seen = survey(data);
  const bool is_small = choices.model == "small";
  const bool is_tiny = seen.longest_side <= max_tiny_side;
  Recipe recipe{choices.model, classes_of(data)};
  if (recipe.classes.size() < 2) {
    throw stoker::DataError("expected at least 2 classes, got only '", recipe.classes.at(0), "'");
  }
  const int photo_size = is_small ? max_tiny_side : 224;
  recipe.size = choices.size.value_or(
      is_tiny ? std::max(static_cast<int>(seen.longest_side), min_side) : photo_size);
  recipe.augment = choices.augment;
  if (recipe.augment == "auto") {
    // Tiny grey images are mostly digits and letters, which must not be mirrored.
    const std::string for_tiny = seen.grey ? "none" : "shift";
    recipe.augment = is_tiny ? for_tiny : "crop";
  }
  recipe.stretch = is_tiny;  // Tiny images have been cropped to what matters already.
  recipe.resize = recipe.size + (recipe.augment == "crop" ? recipe.size / 7 : 0);
  // A ResNet always takes RGB, so that torchvision's can load its weights.
  for (int channel = 0; channel < (is_small && seen.grey ? 1 : 3); ++channel) {
    const double mean = seen.sums[channel] / seen.images;
    const double variance = seen.square_sums[channel] / seen.images - mean * mean;
    recipe.mean.push_back(rounded(mean));
    recipe.std.push_back(rounded(std::sqrt(std::max(variance, 1e-4))));
  }
  return recipe;
}

void save_recipe(const Recipe& recipe, const std::filesystem::path& run_dir) {
  stoker::replace_file(run_dir / recipe_name, stoker::seal(recipe, recipe_format));
}

Recipe load_recipe(const std::filesystem::path& run_dir) {
  stoker::check_path(run_dir);
  if (!stoker::is_present(run_dir / recipe_name)) {
    throw stoker::DataError(run_dir.string(), ": this is not a run of stoker-classify; it has no ",
                            recipe_name);
  }
  return stoker::read_sealed(run_dir / recipe_name, recipe_format,
                             [](const stoker::Json& json) { return json.get<Recipe>(); });
}

std::filesystem::path trained_weights(const std::filesystem::path& run_dir) {
  const std::filesystem::path best = stoker::best_weights(run_dir);
  return stoker::is_present(best) ? best : stoker::last_weights(run_dir);
}

}  // namespace classify
