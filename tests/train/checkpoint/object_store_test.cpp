#include <atomic>
#include <climits>

#include "support/hooks.h"
#include "train/line_learner.h"

namespace stoker {
namespace {

/// Takes a number of changes and refuses all later ones, which leaves what a killed job would.
class DyingStore final : public FileSystem {
 public:
  FileStatus stat(const Path& path) override { return files_->stat(path); }
  std::size_t read(const Path& file, std::uint64_t at, std::span<std::uint8_t> buffer) override {
    return files_->read(file, at, buffer.first(std::min<std::size_t>(buffer.size(), 1000)));
  }
  void list(const Path& folder, const std::function<void(const FolderEntry&)>& visit) override {
    files_->list(folder, visit);
  }
  void put(const Path& file, const std::vector<Bytes>& pieces) override {
    change();
    files_->put(file, pieces);
  }
  void remove(const Path& file) override {
    change();
    files_->remove(file);
  }

  std::atomic<int> changes_left = INT_MAX;

 private:
  void change() {
    if (--changes_left < 0) {
      throw IoError("killed");
    }
  }

  std::shared_ptr<FileSystem> files_ = memory_file_system();
};

class InAnObjectStore : public FolderTest {
 protected:
  ~InAnObjectStore() override { mount("store://", nullptr); }

  static History train(const fs::path& run_dir) {
    LineLearner learner;
    return Trainer(learner, numbers(12).seed(1).shuffle().batch(3),
                   {.run_dir = run_dir, .quiet = true, .log_every = 2})
        .add(Checkpoint({.every_steps = 3, .keep = 1}))
        .add(Validate(numbers(7).batch(3)))
        .add(KeepBest("val/loss"))
        .fit({.epochs = 2});
  }

  /// Has `work` killed at each of its changes in turn, in a new store, and then calls `check`.
  static int kill_everywhere(const std::function<void()>& work,
                             const std::function<void()>& check) {
    int changes = 0;
    for (bool was_killed = true; was_killed && !HasFailure(); ++changes) {
      SCOPED_TRACE(concat("change ", changes));
      const auto store = std::make_shared<DyingStore>();
      mount("store://", store);
      store->changes_left = changes;
      try {
        work();
      } catch (const IoError& error) {
        EXPECT_THAT(error.what(), HasSubstr("killed"));
      }
      was_killed = store->changes_left.exchange(INT_MAX) < 0;
      check();
    }
    return changes;
  }
};

TEST_F(InAnObjectStore, ARunThatIsKilledAnywhereEndsAsOneOnADisk) {
  const fs::path disk = folder / "run";
  const fs::path run = "store://runs/a";
  const History history = train(disk);
  const auto resume = [&] {
    warnings.clear();
    EXPECT_EQ(timeless(train(run)), timeless(history));
    EXPECT_THAT(warnings, IsEmpty());
    EXPECT_EQ(read_text(last_weights(run)), read_text(last_weights(disk)));
    EXPECT_EQ(read_text(best_weights(run)), read_text(best_weights(disk)));
    EXPECT_EQ(names_in(run / "checkpoints"), names_in(disk / "checkpoints"));
    EXPECT_TRUE(is_present(run / "report.html"));
  };
  EXPECT_GT(kill_everywhere([&] { train(run); }, resume), 40);
}

TEST_F(InAnObjectStore, PackingThatIsKilledAnywhereIsAllOrNothing) {
  const fs::path path = "store://data.stk";
  const auto write_pack = [&] { pack(numbers(20), path, {.shard_bytes = 400}); };
  pack(numbers(20), folder / "pack", {.shard_bytes = 400});
  const auto check = [&] {
    if (is_present(path / "manifest.json")) {
      EXPECT_THAT(verify(path), IsEmpty());
    } else {
      EXPECT_THROW(open(path), Error);
    }
    write_pack();
    EXPECT_EQ(collect(open(path)), collect(numbers(20)));
    EXPECT_EQ(names_in(path), names_in(folder / "pack"));
  };
  EXPECT_GT(kill_everywhere(write_pack, check), 5);
}

}  // namespace
}  // namespace stoker
