#pragma once

#include <functional>
#include <utility>
#include <vector>

#include "stoker/base/sample.h"

namespace stoker::frames {

/// Reduces three rows in two ways, which group them differently.
using TwoWays = std::function<std::pair<Sample, Sample>(const std::vector<Sample>& rows)>;

/// Throws UsageError if the two differ by more than rounding, on made-up rows with the types of
/// `like`. Real ones are too often alike to tell. A function that fails on those gets the benefit
/// of the doubt.
void check_associative(const Sample& like, const TwoWays& reduce);

}  // namespace stoker::frames
