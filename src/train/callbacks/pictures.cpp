#include "train/callbacks/pictures.h"

#include <algorithm>
#include <cmath>

#include "base/numbers.h"

namespace stoker {

Array as_picture(const Array& image) {
  const Shape& shape = image.shape();
  if (!is_floating(image.dtype())) {
    return shape.rank() == 2 ? image.view({image.dtype(), {shape[0], shape[1], 1}}).copy()
                             : image.copy();
  }
  if (shape.rank() != 2 && (shape.rank() != 3 || shape[0] > 4)) {
    throw UsageError("an image of floats must be channels x height x width, not ", shape);
  }
  const std::int64_t channels = shape.rank() == 2 ? 1 : shape[0];
  Array picture({DType::uint8, {shape[shape.rank() - 2], shape[shape.rank() - 1], channels}});
  const std::int64_t pixels = picture.shape()[0] * picture.shape()[1];
  const bool is_planar = image.type().layout == Layout::row_major;
  const Array floats = converted<float>(widened(image));
  const std::span<const float> values = floats.values<float>();
  for (std::int64_t at = 0; at < std::ssize(values); ++at) {
    const float level = std::isnan(values[at]) ? 0 : std::clamp(values[at], 0.0F, 1.0F);
    picture.data()[is_planar ? at % pixels * channels + at / pixels : at] =
        std::lround(255 * level);
  }
  return picture;
}

}  // namespace stoker
