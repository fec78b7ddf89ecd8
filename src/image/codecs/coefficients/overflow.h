#pragma once

#include <span>

#include "image/codecs/coefficients/group.h"

/// Which blocks can be stored and decoded. Both take a block row by row.
namespace stoker::image::coefficients {

/// Whether every coefficient is within `max_coefficient`.
bool is_in_range(std::span<const std::int16_t, block_size> block);

/// Whether libjpeg's plain and SIMD code might give different samples for it. No block that was
/// made from 8-bit pixels comes near that, unless its steps are extremely coarse.
bool may_overflow(std::span<const std::int16_t, block_size> block,
                  std::span<const std::uint16_t, block_size> steps);

}  // namespace stoker::image::coefficients
