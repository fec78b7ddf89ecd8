#pragma once

#include <cstdint>
#include <span>

namespace stoker::internal {

/// Copies on as many threads as the size pays for. One cannot keep up with a GPU, and torch's own
/// are not to be relied on: a launcher or a DataLoader may have cut them down to one. The two must
/// not overlap. Throws UsageError unless they have one size.
void copy_over_cores(std::span<const std::uint8_t> source, std::span<std::uint8_t> target);

}  // namespace stoker::internal
