#pragma once

#include <vector>

#include "formats/registry.h"

namespace stoker {

/// One flow over a list of paths, each of which may be a pattern.
DataFlow open_several(const std::vector<fs::path>& given, OpenOptions options);

}  // namespace stoker
