#include "base/memory/heap_anchor.h"

#include <sys/resource.h>
#include <unistd.h>

#include <optional>

#include "support/support.h"

namespace stoker {
namespace {

std::int64_t page_faults() {
  rusage usage{};
  getrusage(RUSAGE_THREAD, &usage);
  return usage.ru_minflt;
}

/// Fills 200 MB and frees them, which is more than glibc ever keeps. Returns the page faults.
std::int64_t faults_of_a_step(std::optional<HeapAnchor>& anchor) {
  const std::int64_t before = page_faults();
  const std::vector<std::vector<char>> activations(2000, std::vector<char>(100'000, 1));
  if (anchor) {
    anchor->follow();
  }
  return page_faults() - before;
}

TEST(HeapAnchor, KeepsAStepsMemoryOnlyWhileItLives) {
  std::optional<HeapAnchor> anchor;
  const void* first_end = sbrk(0);
  faults_of_a_step(anchor);
  const std::int64_t usual = faults_of_a_step(anchor);
  anchor.emplace();
  faults_of_a_step(anchor);
  if (sbrk(0) == first_end || usual < 10'000) {
    GTEST_SKIP() << "needs glibc's allocator as it comes, and small pages";
  }
  EXPECT_LT(faults_of_a_step(anchor), usual / 20);
  anchor.reset();
  EXPECT_GT(faults_of_a_step(anchor), usual / 2);
}

}  // namespace
}  // namespace stoker
