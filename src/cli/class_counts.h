#pragma once

#include <cstdint>
#include <map>

#include "stoker/data/data_flow.h"

namespace stoker::cli {

struct ClassCounts {
  /// By label. Of a detection set, they count objects.
  std::map<std::int64_t, std::int64_t> counts = {};
  /// How many were looked at. Bad ones are left out.
  std::int64_t samples = 0;
};

/// Goes through the labels in random order, for a few seconds at most.
ClassCounts count_classes(const DataFlow& flow);

}  // namespace stoker::cli
