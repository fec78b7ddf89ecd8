#include <algorithm>
#include <iostream>

#include "base/encoding/json.h"
#include "base/encoding/text.h"
#include "commands.h"
#include "models.h"
#include "stoker/formats/open.h"
#include "stoker/torch/learner.h"

namespace classify {
namespace {

constexpr std::int64_t batch_size = 64;

/// Prints one image's likeliest classes, best first.
void print(const std::string& path, const at::Tensor& probabilities, const at::Tensor& labels,
           const Recipe& recipe, bool as_json) {
  stoker::Json top = stoker::Json::array();
  std::string line = path;
  for (std::int64_t rank = 0; rank < labels.size(0); ++rank) {
    const std::string& name = recipe.classes.at(labels[rank].item<std::int64_t>());
    const auto probability = probabilities[rank].item<double>();
    top.push_back({{"class", name}, {"probability", probability}});
    line += stoker::concat("\t", name, "\t", stoker::format_fixed(probability, 4));
  }
  std::cout << (as_json ? stoker::to_text({{"path", path}, {"top", top}}) : stoker::printable(line))
            << "\n";
}

}  // namespace

void predict(const PredictArguments& arguments) {
  const at::Device device = device_named(arguments.device);
  const Recipe recipe = load_recipe(arguments.run_dir);
  const stoker::DataFlow images =
      stoker::open_images({arguments.images.begin(), arguments.images.end()});
  const std::shared_ptr<Network> network = make_network(recipe);
  stoker::load_weights(*network, trained_weights(arguments.run_dir));
  network->to(device);
  network->eval();

  const at::NoGradGuard no_gradients;
  const std::int64_t top = std::min(arguments.top, std::ssize(recipe.classes));
  for (const stoker::Batch& batch : recipe.for_evaluation(images).batch(batch_size).epoch(0)) {
    const at::Tensor scores = network->forward(stoker::TensorBatch(batch, device)["image"]);
    const auto [probabilities, labels] = scores.softmax(1).cpu().topk(top);
    for (std::int64_t row = 0; row < batch.count(); ++row) {
      print(batch.texts("path")[row], probabilities[row], labels[row], recipe, arguments.json);
    }
  }
}

}  // namespace classify
