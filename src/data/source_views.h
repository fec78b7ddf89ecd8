#pragma once

#include <memory>
#include <string>
#include <vector>

#include "data/plan.h"

namespace stoker {

/// The samples at positions `part` of a random order of `source` that depends on `seed` alone.
std::shared_ptr<const Source> random_part(const std::shared_ptr<const Source>& source,
                                          const Span& part, std::uint64_t seed);

/// See `DataFlow::with_classes`.
std::shared_ptr<const Source> relabelled(const std::shared_ptr<const Source>& source,
                                         const std::vector<std::string>& classes);
std::shared_ptr<const Stream> relabelled(const std::shared_ptr<const Stream>& stream,
                                         const std::vector<std::string>& classes);

}  // namespace stoker
