#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "support/support.h"

namespace stoker {
namespace {

using Forking = FolderTest;

TEST_F(Forking, AChildGoesOnReadingFromAnyPositionAndSoDoesItsParent) {
  const DataFlow flow = numbers(6).shuffle().batch(2);
  Reader reader = flow.read();
  for (int taken = 0; taken < 6; ++taken, reader.next()) {
    const pid_t child = fork();
    if (child == 0) {
      alarm(20);
      Reader expected = flow.read();
      for (int step = 0; step < taken + 5; ++step) {
        if (const std::optional<Sample> item = expected.next();
            step >= taken && item != reader.next()) {
          _exit(1);
        }
      }
      _exit(0);
    }
    int status = -1;
    waitpid(child, &status, 0);
    EXPECT_EQ(status, 0) << "after " << taken << " calls";
  }
  EXPECT_EQ(reader.position(), (Position{1, 4}));
}

TEST_F(Forking, AChildDoesNotKeepItsParentsLock) {
  std::optional<File> held(std::in_place, folder / "lock", File::Mode::append);
  held->lock();
  const pid_t child = fork();
  if (child == 0) {
    _exit(raise(SIGSTOP));
  }
  waitpid(child, nullptr, WUNTRACED);
  EXPECT_FALSE(File(folder / "lock").try_lock());
  held.reset();
  EXPECT_TRUE(File(folder / "lock").try_lock());
  kill(child, SIGKILL);
  waitpid(child, nullptr, 0);
}

}  // namespace
}  // namespace stoker
