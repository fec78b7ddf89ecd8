#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <fstream>
#include <thread>

#include "base/memory/sanitizer.h"
#include "support/support.h"

namespace stoker {
namespace {

using Forking = FolderTest;

/// Older releases of AddressSanitizer leave their allocator's locks held in the child if another
/// thread is allocating. So under it, this first waits until all others sleep.
pid_t fork_among_threads() {
#ifdef STOKER_ADDRESS_SANITIZER
  for (int quiet_looks = 0; quiet_looks < 3;) {
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
    int awake = 0;
    for (const fs::directory_entry& thread : fs::directory_iterator("/proc/self/task")) {
      std::string status;
      std::getline(std::ifstream(thread.path() / "stat"), status);
      awake += status.find(") S ") == std::string::npos ? 1 : 0;
    }
    quiet_looks = awake == 1 ? quiet_looks + 1 : 0;
  }
#endif
  return fork();
}

TEST_F(Forking, AChildGoesOnReadingFromAnyPositionAndSoDoesItsParent) {
  const DataFlow flow = numbers(6).shuffle().batch(2);
  Reader reader = flow.read();
  for (int taken = 0; taken < 6; ++taken, reader.next()) {
    const pid_t child = fork_among_threads();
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
