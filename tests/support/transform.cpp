// Usage: transform OUT.safetensors < request.json
// Runs image files through stages, and saves result n as the array "n". The request is
// {"paths": [...], "operations": [[name, parameters...], ...]}.
#include <iostream>

#include "base/encoding/json.h"
#include "image/fusion/view.h"
#include "stoker/stoker.h"

namespace stoker {
namespace {

/// RandomResizedCrop at a region that the test chooses.
class FixedCrop final : public Operation {
 public:
  FixedCrop(const image::Rect& region, image::Size size) : region_(region), size_(size) {}

  void apply(Sample& sample, Context& /*context*/) const override {
    image::View view(sample.field("image"));
    view.crop(region_);
    view.resize(size_);
    sample.set("image", view.to_array());
  }
  std::string describe() const override { return "FixedCrop"; }

 private:
  image::Rect region_;
  image::Size size_;
};

DataFlow with_operation(const DataFlow& flow, const Json& step) {
  const std::string name = step[0];
  if (name == "Decode") {
    return flow.map(
        image::Decode({step[1] == "grey" ? image::Color::grey : image::Color::rgb, step[2]}));
  }
  if (name == "FixedCrop") {
    return flow.map(
        FixedCrop({step[1], step[2], step[3], step[4]}, {step[5].get<int>(), step[6].get<int>()}));
  }
  if (name == "ToTensor") {
    return flow.map(
        image::ToTensor(step[1].get<std::vector<double>>(), step[2].get<std::vector<double>>()));
  }
  if (name == "RandomFlip") {
    return flow.map(image::RandomFlip(step[1], {.vertical = step[2]}));
  }
  const int size = step[1];
  if (name == "shuffle") {
    return flow.seed(size).shuffle();
  }
  if (name == "batch") {
    return flow.batch(size);
  }
  if (name == "RandomCrop") {
    return flow.map(image::RandomCrop(size, {.padding = step[2].get<int>()}));
  }
  if (name == "RandomResizedCrop") {
    return flow.map(image::RandomResizedCrop(size));
  }
  return name == "Resize" ? flow.map(image::Resize(size)) : flow.map(image::CenterCrop(size));
}

void transform(const Json& request, const char* output) {
  const std::vector<std::string> paths = request.at("paths");
  DataFlow flow = open_images({paths.begin(), paths.end()});
  for (const Json& step : request.at("operations")) {
    flow = with_operation(flow, step);
  }
  Safetensors results;
  for (const Sample& sample : flow) {
    results.arrays.emplace(std::to_string(results.arrays.size()), sample["image"]);
  }
  save_safetensors(output, results);
}

}  // namespace
}  // namespace stoker

int main(int /*count*/, char** arguments) try {
  stoker::transform(stoker::Json::parse(std::cin), arguments[1]);
} catch (const std::exception& error) {
  std::cerr << error.what() << "\n";
  return 1;
}
