#pragma once

#include <cstdint>

#include "stoker/base/sample.h"

namespace stoker {

/// Throws UsageError unless a model's result has fields, each with `count` rows. Sets its count.
void settle_result(Batch& result, std::int64_t count);

}  // namespace stoker
