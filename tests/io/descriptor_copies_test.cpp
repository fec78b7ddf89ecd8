#include <latch>

#include "support/support.h"

namespace stoker {
namespace {

using FileOnManyThreads = FolderTest;

TEST_F(FileOnManyThreads, IsOpenedAgainEvenIfItWasReplacedAndAllCopiesAreClosedWithIt) {
  const auto descriptors = [] { return names_in("/proc/self/fd").size(); };
  const std::size_t before = descriptors();
  {
    const File file(write("file", "old"));
    replace_file(folder / "file", "new");
    std::latch all_threads(4);
    const auto read = [&](Sample sample) {
      std::string text(3, ' ');
      for (int turn = 0; turn < 2000; ++turn) {
        file.read_at(0, memory_of(text.data(), text.size()));
      }
      all_threads.arrive_and_wait();
      sample.set("text", text);
      return sample;
    };
    const DataFlow flow = numbers(4).map(read).batch(4).prefetch({.threads = 4});
    EXPECT_THAT(collect(flow.epoch(0)).at(0).texts("text"), testing::Each("old"));
    EXPECT_EQ(descriptors(), before + 4);
  }
  EXPECT_EQ(descriptors(), before);
}

}  // namespace
}  // namespace stoker
