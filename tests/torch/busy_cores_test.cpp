#include <ATen/Parallel.h>
#include <sched.h>
#include <torch/nn/modules/linear.h>
#include <torch/optim/sgd.h>
#include <torch/utils.h>

#include <cstdlib>
#include <fstream>
#include <set>

#include "base/threads/core_sharing.h"
#include "stoker/torch/learner.h"
#include "support/hooks.h"
#include "support/support.h"

namespace stoker {
namespace {

int threads_named(const std::string& wanted) {
  return static_cast<int>(std::ranges::count_if(
      fs::directory_iterator("/proc/self/task"), [&](const fs::directory_entry& task) {
        std::string name;
        return std::ifstream(task.path() / "comm") >> name && name == wanted;
      }));
}

/// Holds this thread and a busy one to one core, and leaves OpenMP's way of waiting open.
class BusyCores : public FolderTest {
 protected:
  // NOLINTBEGIN(concurrency-mt-unsafe)
  BusyCores() {
    unsetenv("OMP_WAIT_POLICY");
    at::set_num_threads(2);
    sched_getaffinity(0, sizeof(cores_), &cores_);
  }

  ~BusyCores() override {
    sched_setaffinity(0, sizeof(cores_), &cores_);
    at::set_num_threads(threads_);
    if (policy_ != nullptr) {
      setenv("OMP_WAIT_POLICY", policy_, 1);
    }
  }

  void crowd() {
    cpu_set_t one{};
    CPU_SET(sched_getcpu(), &one);
    sched_setaffinity(0, sizeof(one), &one);
    neighbour_ = std::jthread([](const std::stop_token& stop) {
      while (!stop.stop_requested()) {
      }
    });
  }

 private:
  const char* policy_ = std::getenv("OMP_WAIT_POLICY");
  // NOLINTEND(concurrency-mt-unsafe)
  int threads_ = at::get_num_threads();
  cpu_set_t cores_{};
  std::jthread neighbour_;
};

TEST_F(BusyCores, TheTrainerSaysSoAndKeepsItsThreadCount) {
  if (!is_present("/proc/self/schedstat")) {
    GTEST_SKIP() << "needs the scheduler's statistics";
  }
  torch::nn::Linear model(4, 1);
  torch::optim::SGD optimizer(model->parameters(), 0.1);
  const auto step = [&](const TensorBatch& batch) -> Outputs {
    for (const Stopwatch working; working.seconds() < 0.01;) {
    }
    return {{"loss", model(batch["x"]).square().mean()}};
  };
  TorchLearner learner(model, optimizer, step, {.device = at::kCPU});
  int most_threads = 0;
  const Hooks until_told([&](std::string_view hook, stoker::Run& run) {
    if (hook == "before_run") {
      crowd();
    } else if (hook == "after_step") {
      EXPECT_EQ(at::get_num_threads(), 2);
      most_threads = std::max(most_threads, threads_named("stoker-idle"));
      if (read_text(folder / "log.txt").find("short of cores") != std::string::npos) {
        run.request_finish();
      }
    }
  });
  const DataFlow flow = from_items(Batch{{"x", to_array(torch::ones({8, 4}))}}).repeat().batch(4);
  Trainer(learner, flow, {.run_dir = folder, .quiet = true}).add(until_told).fit({.minutes = 0.5});
  EXPECT_THAT(read_text(folder / "log.txt"), HasSubstr("short of cores"));
  EXPECT_GT(most_threads, 1) << "sleeping was never tried";
  for (int tries = 0; tries < 500 && threads_named("stoker-idle") > 0; ++tries) {
    std::this_thread::sleep_for(std::chrono::milliseconds(10));  // OpenMP does not join its own.
  }
  EXPECT_EQ(threads_named("stoker-idle"), 0);
}

TEST_F(BusyCores, APinnedTeamHasACoreForEachThreadOnlyMeanwhile) {
  cpu_set_t cores_at_hand{};
  sched_getaffinity(0, sizeof(cores_at_hand), &cores_at_hand);
  at::set_num_threads(CPU_COUNT(&cores_at_hand));
  if (!openmp::is_gnu() || at::get_num_threads() < 2 || !openmp::Pinned::is_possible()) {
    GTEST_SKIP() << "needs GNU's OpenMP, with a thread for each of several cores";
  }
  const int threads = at::get_num_threads();
  const auto pinned_cores = [] {
    std::vector<int> cores;
    for (const auto& task : fs::directory_iterator("/proc/self/task")) {
      cpu_set_t allowed{};
      sched_getaffinity(std::stoi(task.path().filename()), sizeof(allowed), &allowed);
      for (int core = 0; core < CPU_SETSIZE && CPU_COUNT(&allowed) == 1; ++core) {
        cores.insert(cores.end(), CPU_ISSET(core, &allowed) ? 1 : 0, core);
      }
    }
    return std::set(cores.begin(), cores.end()).size();
  };
  {
    const openmp::Pinned pinned;
    pinned.pin_leader(true);
    EXPECT_EQ(pinned_cores(), threads);
    pinned.pin_leader(false);
    EXPECT_EQ(pinned_cores(), threads - 1);
  }
  EXPECT_EQ(pinned_cores(), 0);
}

}  // namespace
}  // namespace stoker
