#pragma once

#include <vector>

#include "io/file.h"
#include "stoker/pack/pack.h"

namespace stoker {

/// Makes one pack of the records of several with the same fields and classes, by linking their
/// shards, so the parts stay whole. It promises what `pack` does, and can be repeated as that can.
PackResult join_packs(const std::vector<fs::path>& parts, const fs::path& folder,
                      IfExists if_exists);

}  // namespace stoker
