#include "stoker/image/mixing.h"

#include <algorithm>
#include <cmath>

#include "base/encoding/text.h"
#include "base/values/elements.h"
#include "image/fusion/followers.h"
#include "image/ops/parameters.h"
#include "image/pixels.h"

namespace stoker::image {
namespace {

/// Each row becomes `share` of itself, and the rest of the one before; the first takes the last.
void blend_rows(const Array& rows, double share) {
  const auto own = static_cast<float>(share);
  const auto other = static_cast<float>(1 - share);
  const Array last = rows.row(rows.shape()[0] - 1).copy();
  for (std::int64_t row = rows.shape()[0] - 1; row >= 0; --row) {
    const std::span<float> values = rows.row(row).values<float>();
    const float* before = (row == 0 ? last : rows.row(row - 1)).values<float>().data();
    std::transform(values.begin(), values.end(), before, values.begin(),
                   [=](float mine, float theirs) { return mine * own + theirs * other; });
  }
}

void paste_region(const Array& images, const Rect& region) {
  const bool is_planar = images.type().layout == Layout::row_major;
  const std::int64_t planes = is_planar ? images.shape()[1] : 1;
  const std::int64_t height = images.shape()[2];
  const std::int64_t pixel = size_of(images.dtype()) * images.shape()[1] / planes;
  const Array last = images.row(images.shape()[0] - 1).copy();
  for (std::int64_t row = images.shape()[0] - 1; row >= 0; --row) {
    const std::uint8_t* from = row == 0 ? last.data() : images.row(row - 1).data();
    std::uint8_t* to = images.row(row).data();
    for (std::int64_t line = 0; line < planes * region.height; ++line) {
      const std::int64_t y = line / region.height * height + region.y + line % region.height;
      const std::int64_t start = (y * images.shape()[3] + region.x) * pixel;
      std::copy_n(from + start, region.width * pixel, to + start);
    }
  }
}

/// About a random centre, and clipped, so it may take less than `1 - share` of the area.
Rect random_patch(const Shape& shape, double share, Random& random) {
  const auto span = [&](std::int64_t length) {
    const std::int64_t centre = random.integer(0, length);
    const auto half =
        static_cast<std::int64_t>(std::sqrt(1 - share) / 2 * static_cast<double>(length));
    const std::int64_t begin = std::max<std::int64_t>(centre - half, 0);
    return std::pair<int, int>(begin, std::min(centre + half, length) - begin);
  };
  const auto [x, width] = span(shape[3]);
  const auto [y, height] = span(shape[2]);
  return {x, y, width, height};
}

Array shares_of(const Array& labels, std::int64_t rows, std::int64_t classes) {
  if (labels.shape() == Shape{rows, classes}) {
    return converted<float>(labels);
  }
  if (labels.shape() != Shape{rows} || is_floating(labels.dtype())) {
    throw UsageError("expected 'label' to be class indices of shape ", Shape{rows},
                     " or class probabilities of shape ", Shape{rows, classes}, ", got ",
                     labels.type());
  }
  Array shares({DType::float32, {rows, classes}});
  fill(shares, 0);
  const Array numbers = converted<std::int64_t>(labels);
  for (std::int64_t row = 0; row < rows; ++row) {
    const std::int64_t label = numbers.values<std::int64_t>()[row];
    if (label < 0 || label >= classes) {
      throw DataError("label ", label, " is out of range for num_classes=", classes);
    }
    shares.values<float>()[row * classes + label] = 1;
  }
  return shares;
}

std::vector<Array> images_of(const Batch& batch, bool needs_floats) {
  std::vector<Array> images;
  for (const Field& field : batch.fields()) {
    if (follows_image(field)) {
      throw UsageError("the ", name_of(field.kind), " in '", field.name, "' cannot be mixed");
    }
    if (field.kind != Kind::image) {
      continue;
    }
    const auto* array = std::get_if<Array>(&field.value);
    if (array == nullptr || array->shape().rank() != 4 || array->shape()[1] > max_channels ||
        (needs_floats && array->dtype() != DType::float32)) {
      throw UsageError("'", field.name, "' must be a batch of ", needs_floats ? "float32 " : "",
                       "tensors, not ", array == nullptr ? "a list" : concat(array->type()),
                       "; put this after ToTensor and batch");
    }
    if (!images.empty() && array->shape() != images.front().shape()) {
      throw DataError("expected image fields of one shape, got ", images.front().shape(),
                      " and, in '", field.name, "', ", array->shape());
    }
    images.push_back(*array);
  }
  if (images.empty()) {
    throw UsageError("there is no image to mix among the fields ", quoted_list(batch.names()));
  }
  return images;
}

}  // namespace

BatchMixing::BatchMixing(bool cuts, std::int64_t num_classes, double alpha)
    : cuts_(cuts), num_classes_(num_classes), alpha_(alpha) {
  BatchMixing::describe();  // Checks them.
}

std::string BatchMixing::describe() const {
  return Parameters(cuts_ ? "CutMix" : "MixUp")
      .number("num_classes", static_cast<double>(num_classes_), {1, 1e9})
      .number("alpha", alpha_, positive)
      .text();
}

void BatchMixing::apply(Sample& batch, Context& context) const {
  with_place(cuts_ ? "CutMix" : "MixUp", [&] {
    const std::vector<Array> images = images_of(batch, !cuts_);
    const Shape& shape = images.front().shape();
    const Array labels = shares_of(batch["label"], shape[0], num_classes_);
    Random random = context.next_random();
    double share = random.beta(alpha_, alpha_);
    const Rect region = random_patch(shape, share, random);
    if (cuts_) {
      share = 1 - 1.0 * region.width * region.height / static_cast<double>(shape[2] * shape[3]);
    }
    for (const Array& array : images) {
      cuts_ ? paste_region(array, region) : blend_rows(array, share);
    }
    blend_rows(labels, share);
    batch.set("label", labels);
  });
}

}  // namespace stoker::image
