#include "base/threads/waiting_trials.h"

#include "support/support.h"

namespace stoker {
namespace {

/// A machine on which a period of a quarter of a second holds so many steps in each way.
struct Simulation {
  /// Returns how many periods were spent in each way.
  std::array<int, 3> run(int periods, std::array<int, 3> steps, bool crowded, bool may_pin = true) {
    std::array<int, 3> spent = {};
    for (int period = 0; period < periods; ++period) {
      const auto index = static_cast<std::size_t>(way);
      ++spent.at(index);
      way = trials.choose_after({steps.at(index), 0.25, crowded, /*may_sleep=*/true, may_pin});
    }
    return spent;
  }

  WaitingTrials trials;
  Waiting way = Waiting::spinning;
};

TEST(WaitingTrials, NothingIsTriedOnAQuietMachine) {
  Simulation machine;
  EXPECT_EQ(machine.run(100, {10, 20, 30}, false), (std::array{100, 0, 0}));
  EXPECT_FALSE(machine.trials.is_lasting());
}

TEST(WaitingTrials, NearlyAllTheTimeGoesToTheQuickestWayThatIsPossible) {
  EXPECT_GT(Simulation().run(400, {30, 10, 20}, true)[0], 380);
  EXPECT_GT(Simulation().run(400, {10, 30, 20}, true)[1], 380);
  EXPECT_GT(Simulation().run(400, {10, 20, 30}, true)[2], 380);
  EXPECT_THAT(Simulation().run(400, {10, 20, 30}, true, /*may_pin=*/false),
              testing::ElementsAre(testing::_, testing::Gt(380), 0));
}

TEST(WaitingTrials, SpinningReturnsSoonAfterTheCoresAreFree) {
  Simulation machine;
  machine.run(1000, {10, 20, 15}, true);
  EXPECT_TRUE(machine.trials.is_lasting());
  machine.run(4 * 33, {50, 40, 50}, false);
  EXPECT_EQ(machine.run(100, {50, 40, 50}, false), (std::array{100, 0, 0}));
  EXPECT_FALSE(machine.trials.is_lasting());
}

}  // namespace
}  // namespace stoker
