#pragma once

#include <string>
#include <vector>

#include "image/preview/canvas.h"
#include "stoker/base/sample.h"

namespace stoker::image {

inline constexpr Rgb backdrop = {32, 32, 32};

/// The image in `field`, before or after ToTensor, fitted into a square of `side`, with the masks,
/// boxes and points that belong to it drawn on top.
Array draw_sample(const Sample& sample, const Field& field, int side,
                  const std::vector<std::string>& classes);

/// The name of a class, or else its number.
std::string class_name(std::int64_t label, const std::vector<std::string>& classes);

}  // namespace stoker::image
