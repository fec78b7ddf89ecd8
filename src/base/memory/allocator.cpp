#include "base/memory/allocator.h"

#include <malloc.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <string_view>

namespace stoker {
namespace {

// The most that glibc would choose by itself. Larger blocks are still mapped one by one.
constexpr int largest_kept_block = 32 << 20;
constexpr int most_kept_bytes = 1 << 30;

// NOLINTBEGIN(concurrency-mt-unsafe): glibc takes its own lock, and Stoker sets no variables.
bool is_tuned() {
  constexpr std::array names = {"MALLOC_TRIM_THRESHOLD_", "MALLOC_MMAP_THRESHOLD_"};
  const char* tunables = std::getenv("GLIBC_TUNABLES");
  return std::ranges::any_of(names,
                             [](const char* name) { return std::getenv(name) != nullptr; }) ||
         (tunables != nullptr &&
          std::string_view(tunables).find("malloc") != std::string_view::npos);
}

}  // namespace

void keep_freed_memory() {
#ifdef __GLIBC__
  // Setting either of the two stops glibc from adjusting the other.
  if (!is_tuned() && mallopt(M_MMAP_THRESHOLD, largest_kept_block) != 0) {
    mallopt(M_TRIM_THRESHOLD, most_kept_bytes);
  }
#endif
}
// NOLINTEND(concurrency-mt-unsafe)

}  // namespace stoker
