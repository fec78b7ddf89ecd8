#include <atomic>
#include <future>
#include <thread>

#include "io/writing/spool.h"
#include "io/writing/uploads.h"
#include "support/fake_bucket.h"
#include "support/support.h"

namespace stoker {
namespace {

TEST(Spool, AViewStaysGoodWhileItMovesToTheDisk) {
  const std::string piece(Spool::memory_limit / 2 + 1, 'a');
  Spool spool;
  spool.write(bytes_of(piece));
  const Spool::View in_memory = spool.view();
  spool.write(bytes_of(piece));
  spool.truncate(piece.size() + 1);
  spool.write(bytes_of("end"));
  EXPECT_TRUE(text_of(in_memory.bytes) == piece);
  EXPECT_TRUE(text_of(spool.view().bytes) == piece + "aend");
}

class Leases : public testing::TestWithParam<bool> {
 protected:
  Leases() { bucket.one->has_conditions = bucket.two->has_conditions = GetParam(); }

  std::atomic<bool> is_cut_off = false;
  TwoMachines bucket{"0.5"};
};

TEST_P(Leases, KeepAnotherMachineOutUntilTheyAreGivenUp) {
  File second("two://b/lock", File::Mode::append);
  {
    File first("one://b/lock", File::Mode::append);
    ASSERT_TRUE(first.try_lock());
    EXPECT_FALSE(second.try_lock());
    first.write(bytes_of("news"));
    first.flush();
  }
  EXPECT_TRUE(second.try_lock());
  EXPECT_FALSE(second.has_taken_over());
  EXPECT_EQ(second.size(), 4);
}

TEST_P(Leases, PassOnFromAHolderThatHasFallenSilent) {
  bucket.one->before = [&](std::string_view, const std::string&) {
    if (is_cut_off) {
      throw IoError("cut off");
    }
  };
  File first("one://b/lock", File::Mode::append);
  ASSERT_TRUE(first.try_lock());
  is_cut_off = true;
  File second("two://b/lock", File::Mode::append);
  second.lock();
  EXPECT_TRUE(second.has_taken_over());
  replace_file("two://b/deep/file", "second");
  is_cut_off = false;
  EXPECT_THAT(error_of<IoError>([] { replace_file("one://b/deep/file", "first"); }),
              HasSubstr("another job has taken this folder over"));
  remove_quietly("one://b/deep/file");
  EXPECT_FALSE(first.is_still_at_path());
  EXPECT_EQ(read_text("two://b/deep/file"), "second");
}

INSTANTIATE_TEST_SUITE_P(WithAndWithoutConditions, Leases, testing::Bool());

TEST(Lease, ATermThatIsNoNumberIsNamed) {
  const TwoMachines bucket("soon");
  EXPECT_THAT(error_of<UsageError>([] { File("one://b/lock", File::Mode::append).try_lock(); }),
              HasSubstr("STOKER_LEASE_SECONDS: expected a number"));
}

TEST(Uploads, AFollowedFileGetsThereUnaskedAndALargeOneLessOften) {
  const TwoMachines bucket;
  File small("one://b/small", File::Mode::append);
  File large("one://b/large", File::Mode::append);
  large.write(bytes_of(std::string(10'000'000, 'a')));  // NOLINT(bugprone-string-constructor)
  Uploads uploads({}, 0.01);
  uploads.follow(large);
  uploads.follow(small);
  small.write(bytes_of("line"));
  large.sync();
  while (read_text("two://b/small") != "line") {
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
  EXPECT_EQ(status_of("two://b/large").size, 0);
  uploads.finish();
  EXPECT_EQ(status_of("two://b/large").size, 10'000'000);
}

TEST(Uploads, AFailureDropsWhatFollowsAndIsThrown) {
  std::promise<void> go;
  bool has_run = false;
  Uploads uploads;
  uploads.add("first", [&] {
    go.get_future().wait();
    throw IoError("refused");
  });
  uploads.add("second", [&] { has_run = true; });
  go.set_value();
  EXPECT_EQ(error_of<IoError>([&] { uploads.finish(); }), "refused");
  EXPECT_FALSE(has_run);
}

}  // namespace
}  // namespace stoker
