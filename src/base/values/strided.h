#pragma once

#include <cstdint>
#include <span>

#include "stoker/base/array.h"

namespace stoker {

/// Fills `destination` from memory of the same shape and element type, whose neighbours along each
/// axis lie `byte_strides` apart. A stride may be negative or zero.
void copy_strided(const void* source, std::span<const std::int64_t> byte_strides,
                  const Array& destination);

/// A row-major copy of an array whose neighbours along each axis lie `strides` elements apart.
Array gathered(const Array& array, std::vector<std::int64_t> strides);

}  // namespace stoker
