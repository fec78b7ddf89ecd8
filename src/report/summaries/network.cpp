// A model's layers, as the page's inspector shows them.
#include <algorithm>
#include <cmath>
#include <set>

#include "base/lists.h"
#include "report/files/entries.h"
#include "report/summaries/pictures.h"
#include "report/summaries/tensor_picture.h"

namespace stoker::reporting {
namespace {

/// The pixels of all pictures together, and the bounds for one.
constexpr std::int64_t total_area = 1'000'000;
constexpr std::int64_t least_area = 256;
constexpr std::int64_t most_area = 28'000;

std::int64_t picture_area(const std::vector<Layer>& layers) {
  const auto is_drawn = [](const auto& named) { return named.second.shape().rank() > 1; };
  std::int64_t pictures = 1;
  for (const Layer& layer : layers) {
    pictures += std::ranges::count_if(layer.weights, is_drawn) +
                std::ranges::count_if(layer.gradients, is_drawn) + (layer.activation ? 1 : 0);
  }
  return std::clamp(total_area / pictures, least_area, most_area);
}

/// A few outliers must not leave the rest of the picture pale.
double reach_of(const Histogram& histogram) {
  const double reach = std::min(std::max(-histogram.min, histogram.max),
                                std::abs(histogram.mean) + 3 * histogram.std);
  return reach > 0 ? reach : 1;
}

Json tensor_json(const Layer& layer, const std::string& role, const std::string& name,
                 const Array& array, std::int64_t area) {
  const Histogram histogram = Histogram::of(array);
  Json json = {{"role", role},
               {"name", name},
               {"tag", tag_of(layer, role, name)},
               {"dtype", name_of(array.dtype())},
               {"shape", array.shape().extents()},
               {"histogram", histogram_json(histogram)}};
  const TensorPictureOptions options{reach_of(histogram), area};
  if (const auto picture =
          (role == "activations" ? draw_activation : draw_weights)(array, options)) {
    json.update({{"picture", png_address(picture->pixels)},
                 {"picture_shape", picture->pixels.shape().extents()},
                 {"caption", picture->caption},
                 {"reach", rounded(options.reach)}});
  }
  return json;
}

/// `seen` holds the memory of earlier layers' weights, which tells those that are tied.
Json layer_json(const Layer& layer, std::int64_t area, std::set<const std::uint8_t*>& seen) {
  Json tensors = Json::array();
  std::int64_t parameters = 0;
  std::int64_t tied = 0;
  for (const auto& [name, array] : layer.weights) {
    (seen.insert(array.data()).second ? parameters : tied) += array.shape().element_count();
    tensors.push_back(tensor_json(layer, "weights", name, array, area));
  }
  for (const auto& [name, array] : layer.gradients) {
    tensors.push_back(tensor_json(layer, "gradients", name, array, area));
  }
  if (layer.activation) {
    tensors.push_back(tensor_json(layer, "activations", "", *layer.activation, area));
  }
  return {{"name", layer.name},
          {"type", layer.type},
          {"parameters", parameters},
          {"tied", tied},
          {"tensors", std::move(tensors)}};
}

}  // namespace

std::string tag_of(const Layer& layer, const std::string& role, const std::string& name) {
  const std::string path = layer.name + (layer.name.empty() || name.empty() ? "" : ".") + name;
  return path.empty() ? role : role + "/" + path;
}

Json network_entry(std::int64_t step, const std::vector<Layer>& layers) {
  const std::int64_t area = picture_area(layers);
  std::set<const std::uint8_t*> seen;
  Json described =
      list_of(layers, [&](const Layer& layer) { return layer_json(layer, area, seen); });
  return {{"kind", "network"}, {"step", step}, {"layers", std::move(described)}};
}

}  // namespace stoker::reporting
