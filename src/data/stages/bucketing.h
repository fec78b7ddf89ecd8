#pragma once

#include <optional>
#include <string>

#include "data/plan/scan.h"

namespace stoker {

/// What `bucket` has asked for, until `batch` tells the size.
struct Buckets {
  std::string description;
  KeyFunction key;
  /// Known beforehand for a fixed set of samples, and otherwise found as they stream by.
  std::optional<Groups> groups = {};
};

/// Orders a batched plan's samples so that each batch is of one bucket. Holes fill up the last
/// batch of each, which keeps every step the same length for positions and ranks.
Plan with_buckets_settled(Plan plan);

}  // namespace stoker
