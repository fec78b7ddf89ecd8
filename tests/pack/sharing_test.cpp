// Several writers, or a writer and readers, on one pack.
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <future>
#include <numeric>

#include "support/faults.h"
#include "support/support.h"

namespace stoker {
namespace {

constexpr std::int64_t count = 30;

/// Those of source `number`, which no other source has.
std::vector<std::int64_t> ids_of(std::int64_t number) {
  std::vector<std::int64_t> ids(count);
  std::iota(ids.begin(), ids.end(), 1000 * number);
  return ids;
}

std::vector<std::int64_t> ids_of_all(const std::vector<std::int64_t>& sources) {
  std::vector<std::int64_t> ids;
  for (const std::int64_t number : sources) {
    std::ranges::copy(ids_of(number), std::back_inserter(ids));
  }
  return ids;
}

DataFlow source(std::int64_t number) {
  return from_items(Batch{{"id", Array::of(ids_of(number))}});
}

/// Calls `action` on the writer's own thread, once some of its shards are on the disk.
DataFlow halfway_through(const DataFlow& flow, const std::function<void()>& action) {
  const auto pause = [action](Sample sample) {
    if (sample["id"].item<std::int64_t>() % 1000 == 2 * count / 3) {
      action();
    }
    return sample;
  };
  return flow.map(pause).prefetch({.threads = 0});
}

class SharedPack : public FolderTest {
 protected:
  SharedPack() {
    set_warning_handler([](const std::string& /*waiting*/) {});
  }

  bool write_pack(const DataFlow& flow, IfExists mode) const {
    return pack(flow, path, {.if_exists = mode, .shard_bytes = 400}).written;
  }

  /// Its ids. It must be sound, with nothing left over.
  std::vector<std::int64_t> contents() const {
    EXPECT_THAT(verify(path), IsEmpty());
    EXPECT_EQ(names_in(path).size(), pack_info(path).shards.size() + 2);
    return column(collect(open(path)));
  }

  /// Another process is halfway through source 1 when this one starts on `second`, and gets
  /// `signal` once this one waits for it.
  void overlap(IfExists first_mode, int signal, const std::function<void()>& second) const {
    const pid_t child = fork();
    if (child == 0) {
      _exit(write_pack(halfway_through(source(1), [] { raise(SIGSTOP); }), first_mode) ? 0 : 1);
    }
    int status = 0;
    waitpid(child, &status, WUNTRACED);
    ASSERT_TRUE(WIFSTOPPED(status));
    bool has_waited = false;
    set_warning_handler([&](const std::string& /*waiting*/) {
      has_waited = true;
      kill(child, signal);
    });
    second();
    set_warning_handler({});
    EXPECT_TRUE(has_waited);
    kill(child, SIGCONT);
    waitpid(child, &status, 0);
    EXPECT_EQ(status, signal == SIGKILL ? SIGKILL : 0);
  }

  /// How many of several threads have written. Each gets its number.
  static std::int64_t at_once(int threads, const std::function<bool(int)>& write_one) {
    std::vector<std::future<bool>> writers(threads);
    for (int number = 0; number < threads; ++number) {
      writers[number] = std::async(std::launch::async, write_one, number);
    }
    return std::ranges::count_if(writers, [](auto& writer) { return writer.get(); });
  }

  QuickDisk disk;
  fs::path path = folder / "data.stk";
};

TEST_F(SharedPack, ASecondProcessWaitsAndFindsItDoneOrDoesItItself) {
  for (const int signal : {SIGCONT, SIGKILL}) {
    remove_quietly(path);
    overlap(IfExists::refuse, signal,
            [&] { EXPECT_EQ(write_pack(source(1), IfExists::refuse), signal == SIGKILL); });
    EXPECT_EQ(contents(), ids_of(1));
  }
}

TEST_F(SharedPack, ASecondProcessWithOtherSamplesIsRefused) {
  overlap(IfExists::refuse, SIGCONT,
          [&] { EXPECT_THROW(write_pack(source(2), IfExists::refuse), UsageError); });
  EXPECT_EQ(contents(), ids_of(1));
}

TEST_F(SharedPack, ProcessesThatAppendAndReplaceTakeTurnsEvenIfOneIsKilled) {
  struct Case {
    IfExists first;
    int signal;
    IfExists second;
    std::vector<std::int64_t> sources;
  };
  constexpr IfExists append = IfExists::append;
  constexpr IfExists replace = IfExists::replace;
  for (const Case& one : std::vector<Case>{{append, SIGCONT, append, {0, 1, 2}},
                                           {append, SIGKILL, append, {0, 2}},
                                           {replace, SIGCONT, append, {1, 2}},
                                           {replace, SIGKILL, append, {0, 2}},
                                           {append, SIGCONT, replace, {2}},
                                           {replace, SIGKILL, replace, {2}}}) {
    write_pack(source(0), replace);
    overlap(one.first, one.signal, [&] { EXPECT_TRUE(write_pack(source(2), one.second)); });
    EXPECT_EQ(contents(), ids_of_all(one.sources));
  }
}

TEST_F(SharedPack, OfSeveralThreadsOneWritesAndTheOthersFindItDone) {
  EXPECT_EQ(at_once(4, [&](int /*number*/) { return write_pack(source(1), IfExists::refuse); }), 1);
  EXPECT_EQ(contents(), ids_of(1));
}

TEST_F(SharedPack, ThreadsThatAppendAllGetTheirRecordsInOnce) {
  EXPECT_EQ(
      at_once(6, [&](int number) { return write_pack(source(number / 2), IfExists::append); }), 3);
  EXPECT_THAT(contents(), testing::UnorderedElementsAreArray(ids_of_all({0, 1, 2})));
}

// Each failure removes the new folder under the feet of the others.
TEST_F(SharedPack, WritersThatFailDoNotDisturbOneThatSucceeds) {
  const DataFlow bad = halfway_through(source(1), [] { throw DataError("bad sample"); });
  const auto write_one = [&](int number) {
    if (number == 3) {
      return write_pack(source(2), IfExists::replace);
    }
    EXPECT_THAT(error_of<DataError>([&] { write_pack(bad, IfExists::replace); }),
                HasSubstr("bad sample"));
    return false;
  };
  for (int round = 0; round < 5; ++round) {
    remove_quietly(path);
    EXPECT_EQ(at_once(4, write_one), 1);
    EXPECT_EQ(contents(), ids_of(2));
  }
}

TEST_F(SharedPack, AReaderGetsOneWholePackWhileItIsReplacedOverAndOver) {
  write_pack(source(0), IfExists::refuse);
  std::atomic<bool> is_done = false;
  auto reader = std::async(std::launch::async, [&] {
    do {
      const std::vector<std::int64_t> ids = column(collect(open(path).prefetch({.threads = 0})));
      ASSERT_EQ(ids, ids_of(ids.at(0) / 1000));
    } while (!is_done);
  });
  for (int number = 1; number < 100; ++number) {
    EXPECT_NO_THROW(write_pack(source(number), IfExists::replace));
  }
  is_done = true;
  reader.get();
}

// With 800 descriptors, it keeps 200 of them open.
TEST_F(SharedPack, AReaderOfVeryManyShardsGetsAnErrorAndNeverTheNewPacksRecords) {
  pack(numbers(210), path, {.shard_bytes = 1});
  rlimit usual{};
  getrlimit(RLIMIT_NOFILE, &usual);
  const rlimit lowered{800, usual.rlim_max};
  setrlimit(RLIMIT_NOFILE, &lowered);
  Reader reader = open(path).prefetch({.threads = 0}).read({});
  setrlimit(RLIMIT_NOFILE, &usual);
  const DataFlow negated = numbers(210).map([](const Sample& sample) -> Sample {
    return {{"id", -sample["id"].item<std::int64_t>()}};
  });
  pack(negated, path, {.if_exists = IfExists::replace, .shard_bytes = 1});
  for (std::int64_t id = 0; id < 200; ++id) {
    ASSERT_EQ(reader.next().value()["id"].item<std::int64_t>(), id);
  }
  EXPECT_THAT(error_of<IoError>([&] { reader.next(); }), HasSubstr("shard-00200"));
}

TEST_F(SharedPack, AShardThatIsCutAtAnyByteUnderAReaderGivesAnError) {
  pack(numbers(3), path);
  const DataFlow flow = open(path);
  const fs::path shard = path / pack_info(path).shards[0].file;
  constexpr std::uintmax_t unread_footer = 16;
  for (std::uintmax_t size = fs::file_size(shard) - unread_footer; size-- > 0;) {
    fs::resize_file(shard, size);
    ASSERT_THAT(error_of<DataError>([&] { collect(flow.epoch(0)); }), HasSubstr("cut short"));
  }
}

}  // namespace
}  // namespace stoker
