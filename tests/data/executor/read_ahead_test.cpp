#include "data/executor/read_ahead.h"

#include <fcntl.h>
#include <unistd.h>

#include "support/support.h"

namespace stoker {
namespace {

void drop_from_cache(const fs::path& path) {
  const int descriptor = ::open(path.c_str(), O_RDONLY | O_CLOEXEC);
  ::fsync(descriptor);
  posix_fadvise(descriptor, 0, 0, POSIX_FADV_DONTNEED);
  ::close(descriptor);
}

/// Its samples say whether they were announced since they were last read. Until it has given
/// `cold_reads`, each of them takes the disk.
class Listening final : public Source {
 public:
  Listening(fs::path file, int cold_reads) : file_(std::move(file)), cold_reads_(cold_reads) {}

  std::int64_t size() const override { return std::ssize(told_); }
  Sample read(std::int64_t index, Context& /*context*/) const override {
    if (cold_reads_-- > 0) {
      drop_from_cache(file_);
      read_bytes(file_);
    }
    return {{"told", std::exchange(told_[index], 0)}};
  }
  void will_read(std::int64_t begin, std::int64_t end) const override {
    std::fill(told_.begin() + begin, told_.begin() + end, 1);
  }

  std::int64_t told_and_not_read() const { return std::ranges::count(told_, 1); }

 private:
  fs::path file_;
  mutable int cold_reads_;
  mutable std::vector<int> told_ = std::vector<int>(100'000);
};

class ReadingAhead : public FolderTest {
 protected:
  void SetUp() override {
    file = write("file", "contents");
    drop_from_cache(file);
    has_used_disk();
    read_bytes(file);
    if (!has_used_disk()) {
      GTEST_SKIP() << folder << " is on no disk";
    }
  }

  /// Twice, because the first time may fetch the program's own code from the disk.
  std::vector<std::int64_t> told(int cold_reads, const std::function<DataFlow(DataFlow)>& stages) {
    std::vector<std::int64_t> values;
    for (int turn = 0; turn < 2; ++turn) {
      source = std::make_shared<Listening>(file, cold_reads);
      values = column(collect(stages(DataFlow(source)).prefetch({.threads = 0}).epoch(3)), "told");
    }
    return values;
  }

  fs::path file;
  std::shared_ptr<Listening> source;
};

TEST_F(ReadingAhead, AnnouncesThisRanksSamplesInTheirOrderAndNoOthers) {
  const std::vector<std::int64_t> values = told(20, [](const DataFlow& flow) {
    const DataFlow joined = zip({flow.shuffle(), numbers(1800)});
    return joined.seed(7).shuffle().batch(30).shard(1, 3);
  });
  ASSERT_EQ(values.size(), 600);
  // The first batch shows that the cache is cold, and the second announces itself and more.
  EXPECT_THAT(std::vector(values.begin() + 10, values.end()), testing::Each(1));
  EXPECT_EQ(source->told_and_not_read(), 0);
}

TEST_F(ReadingAhead, StopsOnceTheCacheIsWarm) {
  const auto values = told(1, [](const DataFlow& flow) { return flow.shuffle().take(3000); });
  EXPECT_EQ(values[10], 1);
  EXPECT_THAT(std::vector(values.begin() + 2000, values.end()), testing::Each(0));
}

TEST_F(ReadingAhead, DoesNothingWhileTheCacheIsWarm) {
  EXPECT_THAT(told(0, [](const DataFlow& flow) { return flow.shuffle().take(600).batch(10); }),
              testing::Each(0));
}

TEST_F(ReadingAhead, APackFetchesTheRecordsThatAreAnnouncedWithTheirIndexEntries) {
  pack(synthetic(3000, {{"x", {500}}}), folder / "pack", {.shard_bytes = 4 << 20});
  const DataFlow flow = open(folder / "pack");
  const Source& records = *Plan::of(flow).source;
  Context context;
  records.read(0, context);
  for (const fs::directory_entry& entry : fs::directory_iterator(folder / "pack")) {
    drop_from_cache(entry.path());
  }
  const std::vector<std::int64_t> indices = {100, 101, 900, 1500, 2999};
  records.will_read_each(indices);
  has_used_disk();
  for (const std::int64_t index : indices) {
    records.read(index, context);
  }
  EXPECT_FALSE(has_used_disk());
  records.read(500, context);
  EXPECT_TRUE(has_used_disk());
}

}  // namespace
}  // namespace stoker
