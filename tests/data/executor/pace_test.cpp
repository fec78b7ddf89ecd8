#include "data/executor/pace.h"

#include "support/support.h"

namespace stoker {
namespace {

Pace pace_after(const DataFlow& flow, double seconds, std::int64_t bytes) {
  Pace pace(Plan::of(flow.batch(100).prefetch({.threads = 4})));
  pace.note(100, seconds, bytes);
  return pace;
}

TEST(Pace, CostlySamplesAreTakenOneAtATimeAndTwoBatchesAhead) {
  const Pace pace = pace_after(numbers(1), 0.1, 1000);
  EXPECT_EQ(pace.run_length(), 1);
  EXPECT_EQ(pace.depth(), 2);
  EXPECT_EQ(pace.refill_level(), 2);
  EXPECT_EQ(pace.wake_level(), 1);
  EXPECT_EQ(pace.threads_for(100), 4);
}

TEST(Pace, CheapBatchesAreTakenWholeAndStartedSeveralAtATime) {
  const Pace pace = pace_after(numbers(1), 50e-6, 1000);
  EXPECT_GE(pace.run_length(), 100);
  EXPECT_EQ(pace.depth(), 64);
  EXPECT_EQ(pace.refill_level(), 33);
  EXPECT_EQ(pace.wake_level(), 31);
  EXPECT_EQ(pace.threads_for(100), 1);
}

TEST(Pace, TheDepthGrowsNeitherBeyondItsMemoryNorForAStreamNorIfItWasGiven) {
  EXPECT_EQ(pace_after(numbers(1), 50e-6, 2 << 20).depth(), 8);
  EXPECT_EQ(pace_after(streamed_numbers([](std::int64_t) { return 1; }), 50e-6, 1000).depth(), 2);
  EXPECT_EQ(pace_after(numbers(1).prefetch({.depth = 3}), 50e-6, 1000).depth(), 3);
}

TEST(Pace, FollowsSamplesThatBecomeCostly) {
  Pace pace = pace_after(numbers(1), 50e-6, 1000);
  for (int batch = 0; batch < 12; ++batch) {
    pace.note(100, 0.1, 1000);
  }
  EXPECT_EQ(pace.run_length(), 1);
  EXPECT_EQ(pace.depth(), 2);
}

Pace wakeful_pace(const DataFlow& flow, double seconds) {
  Pace pace(Plan::of(flow.batch(1)));
  for (int item = 0; item < 2; ++item) {
    EXPECT_FALSE(pace.suits_team());
    pace.note(1, seconds, 1000);
    pace.note_sleep(seconds, 0);
  }
  return pace;
}

TEST(Pace, ATeamGetsOnlyQuickItemsOfASourceWhoseThreadsWereNotChosen) {
  EXPECT_TRUE(wakeful_pace(numbers(1), 1e-3).suits_team());
  EXPECT_FALSE(wakeful_pace(numbers(1), 0.1).suits_team());
  EXPECT_FALSE(wakeful_pace(numbers(1).prefetch({.threads = 2}), 1e-3).suits_team());
  EXPECT_FALSE(wakeful_pace(streamed_numbers([](std::int64_t) { return 1; }), 1e-3).suits_team());
}

TEST(Pace, ItemsThatSleepAreKeptFromATeamForLongerEachTime) {
  Pace pace = wakeful_pace(numbers(1), 1e-3);
  pace.note_sleep(1e-3, 20e-6);
  EXPECT_TRUE(pace.suits_team());
  for (const int expected : {8, 32, 128, 256, 256}) {
    pace.note_sleep(1e-3, 0.9e-3);
    int items = 0;
    for (; !pace.suits_team() && items < 1000; ++items) {
      pace.note_sleep(1e-3, 0);
    }
    EXPECT_EQ(items, expected);
  }
}

TEST(Pace, AReadyItemIsNotHeldBackByALaterOneThatHangs) {
  constexpr std::int64_t late = 3000;
  std::atomic<bool> is_late_one_taken = false;
  const auto stall = [&](const Sample& sample) {
    const auto id = sample["id"].item<std::int64_t>();
    if (id == late) {
      std::this_thread::sleep_for(std::chrono::milliseconds(20));  // So that the consumer waits.
    } else if (id > late) {
      is_late_one_taken.wait(false);
    }
    return sample;
  };
  Reader reader = numbers(2 * late).map(stall).prefetch({.threads = 4}).read();
  for (std::int64_t id = 0; id <= late; ++id) {
    EXPECT_EQ(reader.next().value()["id"].item<std::int64_t>(), id);
  }
  is_late_one_taken = true;
  is_late_one_taken.notify_all();
}

TEST(Pace, TheFirstRowsErrorWinsWhenRowsAreTakenInRuns) {
  const auto picky = [](const Sample& sample) {
    const auto id = sample["id"].item<std::int64_t>();
    return id % 4000 >= 2777 && id % 3 == 2 ? throw DataError("bad") : sample;
  };
  Reader reader =
      numbers(80'000).map(picky).batch(2000).prefetch({.threads = 4, .depth = 2}).read();
  for (int first = 0; first < 80'000; first += 4000) {
    EXPECT_EQ(reader.next().value().count(), 2000);
    const int bad = first + 2777 + (3 - first % 3) % 3;
    EXPECT_EQ(error_of<DataError>([&] { reader.next(); }), concat("sample ", bad, ": bad"));
  }
}

}  // namespace
}  // namespace stoker
