#pragma once

#include <cstddef>

namespace stoker {

inline constexpr std::size_t cache_line_size = 64;

/// Has the CPU fetch memory that is used soon.
inline void prefetch(const void* memory, std::size_t size) {
  for (std::size_t offset = 0; offset < size; offset += cache_line_size) {
    __builtin_prefetch(static_cast<const char*>(memory) + offset);
  }
  asm volatile("");  // GCC drops calls to a function that only prefetches, and to its callers.
}

}  // namespace stoker
