#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "stoker/base/array.h"

namespace stoker::reporting {

struct TensorPicture {
  /// With alpha, which is 0 between tiles and for values that are not finite. Grey, which the page
  /// colours, or RGB for filters over three channels. The middle level stands for zero.
  Array pixels;
  /// What it shows, and how much of that.
  std::string caption;
};

struct TensorPictureOptions {
  /// The size of value that gets the strongest colour.
  double reach = 1;
  /// About the most pixels to use.
  std::int64_t area = 0;
};

/// A convolution's filters, or any other weight of two or more axes as a matrix.
std::optional<TensorPicture> draw_weights(const Array& weights,
                                          const TensorPictureOptions& options);

/// One sample's feature maps, if it has three axes, and otherwise its values as rows.
std::optional<TensorPicture> draw_activation(const Array& activation,
                                             const TensorPictureOptions& options);

}  // namespace stoker::reporting
