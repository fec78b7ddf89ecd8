#pragma once

#include <map>
#include <optional>
#include <string>

#include "stoker/base/array.h"

namespace stoker {

/// One module of a model, as the report's network inspector shows it.
struct Layer {
  /// Its dotted path, such as "features.0.conv". The root's is empty.
  std::string name;
  /// Such as "Conv2d".
  std::string type;
  /// Its own parameters, not its children's, by their last name: "weight", "bias". Layers whose
  /// arrays share memory are tied, and count once in the totals.
  std::map<std::string, Array> weights = {};
  /// Under the same names.
  std::map<std::string, Array> gradients = {};
  /// Its output for one sample, without the batch axis.
  std::optional<Array> activation = {};
};

}  // namespace stoker
