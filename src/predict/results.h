#pragma once

#include <cstdint>
#include <vector>

#include "stoker/base/sample.h"

namespace stoker {

/// Throws UsageError unless a model's result has fields, each with `count` rows. Sets its count.
void settle_result(Batch& result, std::int64_t count);

/// The rows of settled results, one after another.
Batch join_results(const std::vector<Batch>& results);

}  // namespace stoker
