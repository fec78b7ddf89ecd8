#include <algorithm>
#include <iostream>

#include "base/encoding/json.h"
#include "base/encoding/text.h"
#include "base/threads/core_sharing.h"
#include "commands.h"
#include "formats/tables/cells.h"
#include "models.h"
#include "stoker/formats/open.h"
#include "stoker/torch/learner.h"

namespace classify {
namespace {

constexpr std::int64_t batch_size = 64;

/// A name may hold a tab or a line break, which must not start another cell or row.
std::string cell_of(const std::string& text, bool is_csv) {
  std::string cell;
  for (const char letter : stoker::printable(text)) {
    cell += letter == '\t' ? "\\t" : letter == '\n' ? "\\n" : std::string(1, letter);
  }
  return is_csv ? stoker::csv_cell(cell) : cell;
}

void print_header(std::int64_t top) {
  std::cout << "path";
  for (std::int64_t rank = 1; rank <= top; ++rank) {
    const std::string suffix = rank == 1 ? "" : stoker::concat("_", rank);
    std::cout << ",class" << suffix << ",probability" << suffix;
  }
  std::cout << "\n";
}

/// Prints one image's likeliest classes, best first.
void print(const std::string& path, const at::Tensor& probabilities, const at::Tensor& labels,
           const Recipe& recipe, const PredictArguments& arguments) {
  stoker::Json top = stoker::Json::array();
  std::vector<std::string> cells = {cell_of(path, arguments.csv)};
  for (std::int64_t rank = 0; rank < labels.size(0); ++rank) {
    const std::string& name = recipe.classes.at(labels[rank].item<std::int64_t>());
    const auto probability = probabilities[rank].item<double>();
    top.push_back({{"class", name}, {"probability", probability}});
    cells.push_back(cell_of(name, arguments.csv));
    cells.push_back(stoker::format_fixed(probability, 4));
  }
  std::cout << (arguments.json ? stoker::to_text({{"path", path}, {"top", top}})
                               : stoker::join(cells, arguments.csv ? "," : "\t"))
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
  if (arguments.csv) {
    print_header(top);
  }
  stoker::CoreSharing cores;
  stoker::Stopwatch clock;
  for (const stoker::Batch& batch : recipe.for_evaluation(images).batch(batch_size).epoch(0)) {
    cores.note_step(clock.lap());
    const auto computing = cores.computing();
    const at::Tensor scores = network->forward(stoker::TensorBatch(batch, device)["image"]);
    const auto [probabilities, labels] = scores.softmax(1).cpu().topk(top);
    for (std::int64_t row = 0; row < batch.count(); ++row) {
      print(batch.texts("path")[row], probabilities[row], labels[row], recipe, arguments);
    }
  }
}

}  // namespace classify
