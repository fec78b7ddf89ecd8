// Runs and packs in a bucket, with machines that die or freeze at any request.
#include <atomic>
#include <condition_variable>
#include <future>
#include <thread>

#include "support/fake_bucket.h"
#include "support/hooks.h"
#include "support/thread_group.h"
#include "train/line_learner.h"

namespace stoker {
namespace {

bool is_renewal(const std::string& uri) { return uri.ends_with(lease_suffix); }
bool changes_a_file(std::string_view method, const std::string& uri) {
  return (method == "put" || method == "remove") && !is_renewal(uri);
}

/// Holds up all of a machine's requests, from the first for which `starts` is true until `wake`.
class Freezer {
 public:
  using Test = std::function<bool(std::string_view, const std::string&)>;

  Freezer(FakeBucket& client, Test starts) {
    client.before = [this, starts = std::move(starts)](auto method, const auto& uri) {
      std::unique_lock lock(mutex_);
      is_frozen_ = is_frozen_ || (!is_awake_ && starts(method, uri));
      changed_.notify_all();
      changed_.wait(lock, [&] { return !is_frozen_ || is_awake_; });
      is_renewing_ = is_renewing_ || (method == "put" && is_renewal(uri));
    };
    client.after_put = [this](const std::string& uri) {
      const std::lock_guard lock(mutex_);
      is_renewing_ = is_renewing_ && !is_renewal(uri);
      changed_.notify_all();
    };
  }

  Freezer(const Freezer&) = delete;
  Freezer& operator=(const Freezer&) = delete;
  /// Or a test that throws would wait for ever for its frozen job.
  ~Freezer() { let_go(); }

  /// Starts a job, and returns once it is frozen, or with false if it has ended first.
  bool start(const std::function<void()>& job) {
    outcome_ = std::async(std::launch::async, [this, job] {
      std::string error;
      try {
        job();
      } catch (const Error& failure) {
        error = failure.what();
      }
      let_go();
      return error;
    });
    std::unique_lock lock(mutex_);
    // A renewal that was let through would show a second job that this one is alive.
    changed_.wait(lock, [&] { return (is_frozen_ && !is_renewing_) || is_awake_; });
    return is_frozen_;
  }

  /// Returns the job's error, once it has ended.
  std::string wake() {
    let_go();
    return outcome_.get();
  }

 private:
  void let_go() {
    const std::lock_guard lock(mutex_);
    is_awake_ = true;
    changed_.notify_all();
  }

  std::mutex mutex_;
  std::condition_variable changed_;
  bool is_frozen_ = false;
  bool is_awake_ = false;
  bool is_renewing_ = false;
  std::future<std::string> outcome_;
};

Freezer::Test at_change(int number, std::string_view only = {}) {
  return [number, only](std::string_view method, const std::string& uri) mutable {
    return changes_a_file(method, uri) && (only.empty() || method == only) && number-- == 0;
  };
}

class InABucket : public FolderTest {
 protected:
  static History train(const fs::path& run_dir, const Hooks& hooks = stop_at(-1),
                       const std::shared_ptr<Group>& group = nullptr) {
    LineLearner learner;
    return Trainer(learner, numbers(12).seed(1).shuffle().batch(3),
                   {.run_dir = run_dir, .quiet = true, .log_every = 2, .group = group})
        .add(Checkpoint({.every_steps = 3, .keep = 1}))
        .add(Validate(numbers(7).batch(3)))
        .add(KeepBest("val/loss"))
        .add(hooks)
        .fit({.epochs = 2});
  }

  void expect_to_end_as_on_disk(const fs::path& run) {
    EXPECT_EQ(timeless(train(run)), timeless(history));
    EXPECT_THAT(warnings, IsEmpty());
    EXPECT_EQ(read_text(last_weights(run)), read_text(last_weights(disk)));
    EXPECT_EQ(read_text(best_weights(run)), read_text(best_weights(disk)));
    EXPECT_TRUE(is_present(run / "report.html"));
  }

  static void copy_folder(const fs::path& from, const fs::path& to) {  // NOLINT(misc-no-recursion)
    create_folder(to);
    for (const auto& [name, type] : list_folder(from)) {
      type == fs::file_type::directory ? copy_folder(from / name, to / name)
                                       : link_or_copy(from / name, to / name);
    }
  }

  /// Has machine one die at each change of `work` in turn, in a new bucket, and calls `check`.
  int kill_at_each_change(const std::function<void()>& work, const std::function<void()>& check) {
    int changes = 0;
    for (bool was_killed = true; was_killed && !HasFailure(); ++changes) {
      SCOPED_TRACE(concat("change ", changes));
      std::atomic<int> left = changes;
      last_saved.clear();
      const TwoMachines bucket;
      bucket.one->before = [&](std::string_view method, const std::string& uri) {
        if ((changes_a_file(method, uri) ? --left : left.load()) < 0) {
          throw IoError("killed");
        }
        if (method == "put" && uri.ends_with("state.json")) {
          last_saved = fs::path(uri).parent_path().filename();
        }
      };
      try {
        work();
      } catch (const IoError& error) {
        EXPECT_THAT(error.what(), HasSubstr("killed"));
      }
      was_killed = left < 0;
      check();
    }
    return changes;
  }

  std::string last_saved;
  fs::path disk = folder / "run";
  History history = train(disk);
};

TEST_F(InABucket, ARunThatIsKilledAtAnyRequestLosesNoCheckpoint) {
  const auto resume = [&] {
    if (!last_saved.empty()) {
      EXPECT_EQ(last_weights("two://b/run").parent_path().filename(), last_saved);
    }
    warnings.clear();
    expect_to_end_as_on_disk("two://b/run");
    EXPECT_EQ(names_in("two://b/run/checkpoints"), names_in(disk / "checkpoints"));
  };
  EXPECT_GT(kill_at_each_change([] { train("one://b/run"); }, resume), 40);
}

TEST_F(InABucket, AJobThatWakesInAnyUploadSpoilsNothing) {
  int change = 0;
  for (; !HasFailure(); ++change) {
    SCOPED_TRACE(concat("change ", change));
    const TwoMachines bucket;
    Freezer freezer(*bucket.one, at_change(change));
    if (!freezer.start([] { train("one://b/run"); })) {
      break;
    }
    train("two://b/run", stop_at(change % 2 == 0 ? 7 : -1));
    const fs::path committed = last_weights("two://b/run");
    const std::string state = read_text(committed.parent_path() / "state.json");
    const std::string error = freezer.wake();
    if (change > 0) {  // Before that it has no lease yet, and simply comes second.
      EXPECT_THAT(error, HasSubstr("taken over"));
      EXPECT_EQ(last_weights("two://b/run"), committed);
      EXPECT_EQ(read_text(committed.parent_path() / "state.json"), state);
    }
    warnings.clear();
    expect_to_end_as_on_disk("two://b/run");
  }
  EXPECT_GT(change, 40);
}

TEST_F(InABucket, AStateThatComesAfterTheLogsWereCutBackDoesNotCount) {
  const TwoMachines bucket;
  Freezer freezer(*bucket.one, [](std::string_view method, const std::string& uri) {
    return method == "put" && uri.ends_with("6/state.json");
  });
  ASSERT_TRUE(freezer.start([] { train("one://b/run"); }));
  train("two://b/run", stop_at(5));
  EXPECT_THAT(freezer.wake(), HasSubstr("taken over"));
  EXPECT_EQ(last_weights("two://b/run").parent_path().filename(), "step-000000005");
  warnings.clear();
  expect_to_end_as_on_disk("two://b/run");
}

TEST_F(InABucket, ALiveJobKeepsASecondOneOut) {
  const TwoMachines bucket("1");
  std::string error;
  train("one://b/run", Hooks([&](std::string_view hook, stoker::Run& run) {
          if (hook == "after_step" && run.progress().step == 5) {
            error = error_of<UsageError>([] { train("two://b/run"); });
          }
        }));
  EXPECT_THAT(error, HasSubstr("another process is training"));
  expect_to_end_as_on_disk("two://b/run");
}

TEST_F(InABucket, StepsMakeNoRequestAndGoOnDuringAnUpload) {
  const TwoMachines bucket("10");
  const std::thread::id trainer = std::this_thread::get_id();
  std::atomic<bool> is_stepping = false;
  std::promise<void> passed;
  const std::shared_future<void> has_passed = passed.get_future();
  bucket.one->before = [&](std::string_view method, const std::string& uri) {
    EXPECT_FALSE(is_stepping && std::this_thread::get_id() == trainer) << method << " " << uri;
    if (uri.ends_with("3/model.safetensors")) {
      has_passed.wait();
    }
  };
  train("one://b/run", Hooks([&](std::string_view hook, stoker::Run& run) {
          is_stepping = hook != "after_run";
          if (hook == "after_step" && run.progress().step == 4) {
            passed.set_value();
          }
        }));
  expect_to_end_as_on_disk("two://b/run");
}

TEST_F(InABucket, AFailedUploadEndsTheRunAndLeavesTheOlderCheckpoint) {
  const TwoMachines bucket;
  bucket.one->before = [](std::string_view method, const std::string& uri) {
    if (method == "put" && uri.ends_with("4/optimizer.safetensors")) {
      throw_cannot("write", uri, std::errc::permission_denied);
    }
  };
  EXPECT_THAT(error_of<IoError>([] { train("one://b/run"); }), HasSubstr("Permission denied"));
  EXPECT_EQ(last_weights("two://b/run").parent_path().filename(), "step-000000003");
}

TEST_F(InABucket, RepliesMayBeLostAndConditionsMissing) {
  for (const bool has_conditions : {true, false}) {
    const TwoMachines bucket;
    std::atomic<int> puts = 0;
    bucket.one->has_conditions = has_conditions;
    bucket.one->loses_reply = [&] { return ++puts % 3 == 0; };
    train("one://b/run", stop_at(5));
    expect_to_end_as_on_disk("one://b/run");
  }
}

TEST_F(InABucket, ARunFolderResumesAfterACopyEitherWay) {
  const TwoMachines bucket;
  train(folder / "first", stop_at(2));
  copy_folder(folder / "first", "one://b/run");
  train("one://b/run", stop_at(5));
  copy_folder("one://b/run", folder / "second");
  expect_to_end_as_on_disk(folder / "second");
}

TEST_F(InABucket, ADamagedCheckpointIsSetAside) {
  const TwoMachines bucket;
  train("one://b/run", stop_at(5));
  replace_file(last_weights("one://b/run"), "damaged");
  EXPECT_EQ(timeless(train("one://b/run")), timeless(history));
  EXPECT_THAT(warnings, ElementsAre(HasSubstr("using the checkpoint of step 4")));
  EXPECT_EQ(read_text("one://b/run/checkpoints/step-000000005.damaged/model.safetensors"),
            "damaged");
}

TEST_F(InABucket, NoRankReturnsBeforeTheCheckpointIsThere) {
  const TwoMachines bucket;
  on_ranks(2, [](const std::shared_ptr<Group>& group) {
    train("one://b/run", stop_at(5), group);
    EXPECT_EQ(last_weights("two://b/run").parent_path().filename(), "step-000000005");
  });
}

TEST_F(InABucket, LiveValuesAreReadInTheBackground) {
  const TwoMachines bucket;
  LineLearner learner;
  const Hooks edit([&](std::string_view hook, stoker::Run& run) {
    if (hook == "after_step" && run.progress().step == 1) {
      replace_file("two://b/run/values.txt", "lr: 0.125");
    } else if (hook == "after_step") {
      learner.rates[0] == 0.125 ? run.request_stop()
                                : std::this_thread::sleep_for(std::chrono::milliseconds(100));
    }
  });
  Trainer(learner, numbers(600).batch(3), {.run_dir = "one://b/run", .quiet = true})
      .add(LiveValues())
      .add(edit)
      .fit({.epochs = 1});
  EXPECT_EQ(learner.rates[0], 0.125);
}

PackResult pack_numbers(const fs::path& path, int count) {
  return pack(numbers(count), path, {.if_exists = IfExists::replace, .shard_bytes = 400});
}

TEST_F(InABucket, ReplacingAPackIsAllOrNothing) {
  const auto replace = [] {
    pack_numbers("two://b/pack", 15);
    pack_numbers("one://b/pack", 25);
  };
  const auto check = [] {
    EXPECT_THAT(verify("two://b/pack"), IsEmpty());
    EXPECT_THAT(open("two://b/pack").size(), testing::AnyOf(15, 25));
    pack_numbers("two://b/pack", 25);
    EXPECT_EQ(collect(open("two://b/pack")), collect(numbers(25)));
    EXPECT_EQ(names_in("two://b/pack").size(), pack_info("two://b/pack").shards.size() + 3);
  };
  EXPECT_GT(kill_at_each_change(replace, check), 3);
}

TEST_F(InABucket, APackerThatWakesInAnyUploadSpoilsNothing) {
  int change = 0;
  for (; !HasFailure(); ++change) {
    const TwoMachines bucket;
    pack_numbers("two://b/pack", 15);
    Freezer freezer(*bucket.one, at_change(change, "put"));
    if (!freezer.start([] { pack_numbers("one://b/pack", 25); })) {
      break;
    }
    // It takes over and tidies up, but writes no pack of its own.
    EXPECT_THROW(pack(numbers(3), "two://b/pack"), UsageError);
    EXPECT_THAT(freezer.wake(), HasSubstr("another job has taken this folder over"));
    EXPECT_EQ(collect(open("two://b/pack")), collect(numbers(15)));
  }
  EXPECT_GT(change, 2);
}

TEST_F(InABucket, EachShardIsUploadedOnceAndTheManifestLast) {
  const TwoMachines bucket;
  std::vector<std::string> changed;
  bucket.one->before = [&](std::string_view method, const std::string& uri) {
    if (changes_a_file(method, uri)) {
      changed.push_back(fs::path(uri).filename());
    }
  };
  pack_numbers("one://b/pack", 25);
  std::vector<std::string> expected = {"pack.lock"};
  for (const ShardInfo& shard : pack_info("two://b/pack").shards) {
    expected.push_back(shard.file);
  }
  expected.emplace_back("manifest.json");
  EXPECT_EQ(changed, expected);
}

TEST_F(InABucket, APackThatFailsLeavesNothing) {
  const TwoMachines bucket;
  const DataFlow failing = numbers(25).map([](Sample sample) {
    if (column({sample}).at(0) == 24) {
      throw DataError("bad sample");
    }
    return sample;
  });
  EXPECT_THROW(pack(failing, "one://b/pack", {.shard_bytes = 400}), DataError);
  EXPECT_FALSE(is_present("one://b/pack"));
}

}  // namespace
}  // namespace stoker
