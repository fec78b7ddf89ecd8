#pragma once

#include <cstddef>

#if defined(__SANITIZE_ADDRESS__)
#define STOKER_ADDRESS_SANITIZER
#elif defined(__has_feature)
#if __has_feature(address_sanitizer)
#define STOKER_ADDRESS_SANITIZER
#endif
#endif

#ifdef STOKER_ADDRESS_SANITIZER
#include <sanitizer/asan_interface.h>
#endif

namespace stoker {

/// Tells AddressSanitizer that only the first `used` bytes of a block may be touched. It would
/// otherwise miss overruns and late uses in memory that is rounded up or kept for reuse.
inline void mark_used([[maybe_unused]] void* block, [[maybe_unused]] std::size_t used,
                      [[maybe_unused]] std::size_t size) {
#ifdef STOKER_ADDRESS_SANITIZER
  __asan_unpoison_memory_region(block, used);
  __asan_poison_memory_region(static_cast<char*>(block) + used, size - used);
#endif
}

}  // namespace stoker
