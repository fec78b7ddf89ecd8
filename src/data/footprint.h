#pragma once

#include <cstdint>

#include "stoker/base/sample.h"

namespace stoker {

/// About how much memory a sample or batch holds.
std::int64_t bytes_in(const Sample& sample);

}  // namespace stoker
