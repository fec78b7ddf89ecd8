#include "stoker/image/preview.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/encoding/text.h"
#include "base/values/elements.h"
#include "data/outline.h"
#include "data/rows.h"
#include "image/ops/parameters.h"
#include "image/preview/overlay.h"

namespace stoker {
namespace {

constexpr int gap = 4;
constexpr int least_columns = 8;

std::vector<Sample> first_samples(const DataFlow& flow, const PreviewOptions& options) {
  std::vector<Sample> samples;
  for (const Sample& item : flow.epoch(options.epoch)) {
    for (std::int64_t row = 0; row < item.count() && std::ssize(samples) < options.count; ++row) {
      samples.push_back(outline_of(flow).is_batched() ? sample_at(item, row) : item);
    }
    if (std::ssize(samples) == options.count) {
      break;
    }
  }
  if (samples.empty()) {
    throw DataError("there are no samples to draw");
  }
  return samples;
}

/// "70% cat, 30% dog"
std::string describe_shares(std::span<const float> shares,
                            const std::vector<std::string>& classes) {
  std::vector<std::int64_t> order(shares.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(),
                           [&](std::int64_t label) { return shares[label]; });
  std::vector<std::string> parts;
  for (std::size_t rank = 0; rank < std::min<std::size_t>(order.size(), 3); ++rank) {
    if (const float share = shares[order[rank]]; share >= 0.005) {
      parts.push_back(
          concat(std::lround(100 * share), "% ", image::class_name(order[rank], classes)));
    }
  }
  return join(parts, ", ");
}

std::string caption_of(const Sample& sample, const std::vector<std::string>& classes) {
  const Field* field = sample.find("label");
  const auto* label = field == nullptr ? nullptr : std::get_if<Array>(&field->value);
  if (field != nullptr && std::holds_alternative<std::string>(field->value)) {
    return sample.text("label");
  }
  if (label != nullptr && label->type() == ArrayType{DType::int64, {}}) {
    return image::class_name(label->item<std::int64_t>(), classes);
  }
  if (label != nullptr && label->dtype() == DType::float32 && label->shape().rank() == 1) {
    return describe_shares(label->values<float>(), classes);
  }
  return sample.origin();
}

Array with_caption(const Array& picture, const std::string& caption) {
  Array cell(
      {DType::uint8, {picture.shape()[0] + image::Canvas::line_height, picture.shape()[1], 3}});
  fill(cell, image::backdrop[0]);
  const image::Canvas canvas(cell);
  canvas.paste(picture, 0, 0);
  canvas.write(caption, 0, static_cast<int>(picture.shape()[0]) + 1, {230, 230, 230},
               image::backdrop);
  return cell;
}

Array grid_of(const std::vector<Array>& cells, int columns) {
  const int across = static_cast<int>(cells[0].shape()[1]) + gap;
  const int down = static_cast<int>(cells[0].shape()[0]) + gap;
  const int count = static_cast<int>(cells.size());
  Array grid({DType::uint8, {divide_up(count, columns) * down + gap, columns * across + gap, 3}});
  fill(grid, image::backdrop[0]);
  for (int cell = 0; cell < count; ++cell) {
    image::Canvas(grid).paste(cells[cell], gap + cell % columns * across,
                              gap + cell / columns * down);
  }
  return grid;
}

}  // namespace

Preview preview(const DataFlow& flow, const PreviewOptions& options) {
  image::Parameters("preview")
      .number("count", options.count, {1, 1024})
      .number("size", options.size, {8, 1024});
  const std::vector<std::string> classes = classes_of_label(flow);
  const std::vector<Sample> samples = first_samples(flow, options);
  Preview result;
  std::vector<Array> cells;
  for (const Sample& sample : samples) {
    const auto images = std::ranges::count(sample.fields(), Kind::image, &Field::kind);
    if (images == 0) {
      throw UsageError("there is no image to draw among the fields ", quoted_list(sample.names()));
    }
    for (const Field& field : sample.fields()) {
      if (field.kind == Kind::image) {
        const std::string caption = caption_of(sample, classes);
        result.captions.push_back(
            images == 1 ? caption : field.name + (caption.empty() ? "" : ": ") + caption);
        cells.push_back(with_caption(image::draw_sample(sample, field, options.size, classes),
                                     result.captions.back()));
      }
    }
  }
  // A sample's images stay in one row.
  const int count = static_cast<int>(cells.size());
  const int together = count / static_cast<int>(samples.size());
  const int wanted = std::max(least_columns, static_cast<int>(std::lround(std::sqrt(count))));
  result.columns = std::min(count, std::max(wanted / together, 1) * together);
  result.pixels = grid_of(cells, result.columns);
  return result;
}

}  // namespace stoker
