#include <gtest/gtest.h>

#include <algorithm>
#include <vector>

#include "stoker/base/error.h"
#include "stoker/base/large_copy.h"

namespace stoker {
namespace {

TEST(CopyOverCores, CopiesEveryByteAndNoMore) {
  constexpr std::size_t mebibyte = 1 << 20;
  for (const std::size_t size : {0 * mebibyte, mebibyte - 1, 16 * mebibyte, 17 * mebibyte + 3}) {
    std::vector<std::uint8_t> source(size);
    std::ranges::generate(source, [at = 0]() mutable { return 1 + at++ % 251; });
    std::vector<std::uint8_t> target(size + 1);
    internal::copy_over_cores(source, std::span(target).first(size));
    EXPECT_THROW(internal::copy_over_cores(source, target), UsageError);
    source.push_back(0);
    EXPECT_TRUE(target == source) << size;
  }
}

}  // namespace
}  // namespace stoker
