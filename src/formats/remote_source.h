#pragma once

#include <functional>
#include <vector>

#include "io/file.h"
#include "stoker/formats/open.h"

namespace stoker {

using OpenPaths = std::function<DataFlow(const std::vector<fs::path>&, const OpenOptions&)>;

/// Calls `open_paths`, with any secrets taken off the paths. If that looks at object storage, its
/// flow goes on seeing the objects as they were then, and reads them ahead into the options' cache.
DataFlow open_anywhere(const std::vector<fs::path>& paths, OpenOptions options,
                       const OpenPaths& open_paths);

}  // namespace stoker
