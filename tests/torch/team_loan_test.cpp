// Flows that are loaded by torch's own threads.
#include <ATen/Parallel.h>
#include <pthread.h>
#include <sys/wait.h>
#include <torch/utils.h>
#include <unistd.h>

#include <array>
#include <thread>

#include "base/threads/openmp_team.h"
#include "stoker/torch/tensors.h"
#include "support/support.h"

namespace stoker {
namespace {

class TeamLoan : public testing::Test {
 protected:
  TeamLoan() { at::set_num_threads(2); }
  ~TeamLoan() override { at::set_num_threads(threads_); }

  /// Counts the samples that pass it on any thread but the flow's own.
  DataFlow watched(const DataFlow& flow) {
    return flow.map([this](const Sample& sample) {
      std::array<char, 16> name{};
      pthread_getname_np(pthread_self(), name.data(), name.size());
      on_team += std::string_view(name.data()) == "stoker-worker" ? 0 : 1;
      return sample;
    });
  }

  static std::vector<Sample> collect_on_loan(const DataFlow& flow) {
    const openmp::Loan loan;
    return collect(flow.epoch(0));
  }

  std::atomic<int> on_team = 0;

 private:
  int threads_ = at::get_num_threads();
};

TEST_F(TeamLoan, GivesTheSameBatchesAndOnlyWhileItLasts) {
  const DataFlow flow = watched(numbers(20'003).shuffle())
                            .map([](Sample sample, Random& random) {
                              sample.set({"draw", random.uniform()});
                              return sample;
                            })
                            .batch(8);
  const std::vector<Sample> lent = collect_on_loan(flow);
  EXPECT_GT(on_team.exchange(0), 0);
  EXPECT_TRUE(collect(flow.epoch(0)) == lent);
  EXPECT_TRUE(collect_on_loan(flow.prefetch({.threads = 2})) == lent);
  EXPECT_EQ(on_team, 0);
}

TEST_F(TeamLoan, TorchAddsUpInTheSameOrderAsOnAnyOtherThread) {
  const at::Tensor values = torch::arange(200'000, at::kFloat).sin() * 1000 + 0.1;
  const auto expected = values.sum().item<float>();
  at::set_num_threads(1);
  ASSERT_NE(values.sum().item<float>(), expected) << "these values do not show the order";
  at::set_num_threads(2);
  std::atomic<int> calls = 0;
  const openmp::Loan loan;
  openmp::Loan::run([&] {
    ++calls;
    EXPECT_EQ(values.sum().item<float>(), expected);
    EXPECT_FALSE(openmp::Loan::is_open());
  });
  EXPECT_EQ(calls, 2);
  EXPECT_TRUE(openmp::Loan::is_open());
  EXPECT_EQ(values.sum().item<float>(), expected);
}

TEST_F(TeamLoan, SamplesThatSleepStayInTheBackground) {
  const auto sleep = [](const Sample& sample) {
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
    return sample;
  };
  EXPECT_EQ(collect_on_loan(watched(numbers(60)).map(sleep).batch(2)).size(), 30);
  EXPECT_EQ(on_team, 0);
}

TEST_F(TeamLoan, AnErrorComesInItsTurnWithItsPlace) {
  const auto picky = [](const Sample& sample) {
    return sample["id"].item<std::int64_t>() == 19'003 ? throw DataError("bad") : sample;
  };
  const openmp::Loan loan;
  Reader reader = watched(numbers(20'000)).map(picky).batch(10).read();
  for (int batch = 0; batch < 1900; ++batch) {
    ASSERT_EQ(reader.next().value().count(), 10);
  }
  EXPECT_EQ(error_of<DataError>([&] { reader.next(); }), "sample 19003: bad");
  EXPECT_GT(on_team, 0);
}

TEST_F(TeamLoan, AForkedChildDoesNotInheritIt) {
  const openmp::Loan loan;
  const pid_t child = fork();
  if (child == 0) {
    _exit(openmp::Loan::is_open() ? 1 : 0);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}

TEST_F(TeamLoan, ATeamThatSleepsIsNotTakenForSpinningBesideOtherBusyThreads) {
  EXPECT_EQ(torch::ones({200'000}).sum().item<float>(), 200'000);
  const std::jthread namesake([](const std::stop_token& stop) {
    while (!stop.stop_requested()) {
    }
  });
  bool is_spinning = true;
  for (int tries = 0; tries < 20 && is_spinning; ++tries) {
    std::this_thread::sleep_for(std::chrono::milliseconds(250));
    is_spinning = openmp::Loan::is_team_spinning();
  }
  EXPECT_FALSE(is_spinning);
}

}  // namespace
}  // namespace stoker
