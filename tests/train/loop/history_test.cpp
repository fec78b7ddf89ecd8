#include <cmath>

#include "support/faults.h"
#include "support/thread_group.h"
#include "train/distributed/shared_history.h"
#include "train/line_learner.h"

namespace stoker {
namespace {

/// Enough to fill more than the megabyte that stays in memory.
constexpr std::int64_t long_history_size = 50'000;

LogRecord record_at(std::int64_t step) {
  LogRecord record{step, step / 1000, 0.1 * static_cast<double>(step)};
  record.values = {{"loss", 1 / static_cast<double>(step)}, {"lr", 0.5}};
  if (step % 700 == 0) {
    record.values[concat("rare/\xff", step % 3)] = static_cast<double>(step);
  }
  return record;
}

History long_history() {
  History history;
  history.records.spill_to_disk();
  for (std::int64_t step = 0; step < long_history_size; ++step) {
    history.records.push_back(record_at(step));
  }
  return history;
}

void expect_whole(const History& history) {
  std::int64_t step = 0;
  for (const LogRecord& record : history.records) {
    const LogRecord expected = record_at(step++);
    ASSERT_EQ(std::tie(record.step, record.epoch, record.seconds, record.values),
              std::tie(expected.step, expected.epoch, expected.seconds, expected.values));
  }
  EXPECT_EQ(step, long_history_size);
}

TEST(LongHistory, GivesBackEveryValueExactly) {
  const History history = long_history();
  expect_whole(history);
  EXPECT_EQ(history.values("loss").size(), long_history_size);
  EXPECT_EQ(history.values("loss").front(), INFINITY);
  EXPECT_EQ(history.last(concat("rare/\xff", 0)), 48'300);
  EXPECT_EQ(history.last("absent"), std::nullopt);
  EXPECT_EQ(history.records[45'500].values, record_at(45'500).values);
  EXPECT_EQ(history.records.back().step, long_history_size - 1);
  EXPECT_THROW(History().records.back(), std::out_of_range);
}

TEST(LongHistory, ACopyGoesItsOwnWay) {
  History history = long_history();
  History copy = history;
  for (int count = 0; count < 600; ++count) {
    history.records.push_back({.values = {{"own", 1}}});
    copy.records.push_back({.values = {{"own", 2}}});
  }
  EXPECT_EQ(history.values("own"), std::vector<double>(600, 1));
  EXPECT_EQ(copy.values("own"), std::vector<double>(600, 2));
}

TEST(LongHistory, StaysWholeIfTheTemporaryFolderFillsUp) {
  struct Filling : QuickDisk {
    bool before(Call call, const Path& /*path*/) override {
      return call != Call::write || ++writes % 3 != 0;
    }
    bool cuts_short(Bytes /*bytes*/) override { return true; }
    int writes = 0;
  } disk;
  expect_whole(long_history());
  EXPECT_GT(disk.writes, 10);
}

TEST(LongHistory, ReachesTheOtherRanks) {
  on_ranks(2, [](const std::shared_ptr<Group>& group) {
    History history = group->rank() == 0 ? long_history() : History{std::vector{record_at(1)}};
    share_history(*group, history);
    expect_whole(history);
  });
}

}  // namespace
}  // namespace stoker
