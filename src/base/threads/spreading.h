#pragma once

#include <cstddef>
#include <functional>

namespace stoker {

/// Calls `work`, which must not throw, with each number below `count`, on as many cores as the
/// `bytes` pay for.
void spread_over_cores(std::size_t count, std::size_t bytes,
                       const std::function<void(std::size_t)>& work);

}  // namespace stoker
