#include "stoker/image/preview.h"

#include <iostream>

#include "base/encoding/text.h"
#include "cli/commands.h"
#include "io/file.h"
#include "stoker/base/error.h"
#include "stoker/image/codec.h"
#include "stoker/image/operations.h"

namespace stoker::cli {
namespace {

DataFlow with_augmentation(const DataFlow& flow, const std::string& name) {
  if (name == "jitter") {
    return flow.map(image::ColorJitter({0.4, 0.4, 0.4, 0.1}));
  }
  if (name == "affine") {
    return flow.map(
        image::RandomAffine({.degrees = 20, .translate = {0.1, 0.1}, .scale = {0.8, 1.2}}));
  }
  if (name == "erase") {
    return flow.map(image::RandomErasing());
  }
  return name == "rand" ? flow.map(image::RandAugment()) : flow.map(image::TrivialAugment());
}

}  // namespace

void run_preview(const PreviewArguments& arguments) {
  check_path(arguments.output);
  if (lower_case(fs::path(arguments.output).extension().string()) != ".png") {
    throw UsageError(arguments.output, ": the grid is a PNG, so its name must end in .png");
  }
  const DataFlow source = arguments.open().seed(arguments.seed);
  DataFlow flow =
      with_recipe(arguments.in_order ? source : source.shuffle(), arguments.recipe, arguments.size);
  for (const std::string& name : arguments.augmentations) {
    flow = with_augmentation(flow, name);
  }
  const Preview grid = preview(flow, {arguments.count, arguments.size});
  replace_file(arguments.output, image::encode_png(grid.pixels));
  std::string captions;
  for (std::size_t cell = 1; cell <= grid.captions.size(); ++cell) {
    captions += grid.captions[cell - 1];
    captions += cell % grid.columns == 0 || cell == grid.captions.size() ? "\n" : " | ";
  }
  std::cout << printable(captions + "Wrote " + arguments.output) << "\n";
}

}  // namespace stoker::cli
