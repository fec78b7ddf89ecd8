#include "train/stop_signals.h"

#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <string_view>

namespace stoker {
namespace {

constexpr std::array<int, 2> numbers = {SIGINT, SIGTERM};
constexpr std::string_view answer = "\nStopping after this step. Ctrl-C again ends it at once.\n";

std::atomic<bool> in_use = false;
std::atomic<bool> signal_received = false;
std::atomic<bool> answers = false;
std::atomic<pid_t> owner = 0;
std::array<struct sigaction, numbers.size()> previous{};

void restore_handlers() {
  for (std::size_t index = 0; index < numbers.size(); ++index) {
    sigaction(numbers[index], &previous[index], nullptr);
  }
}

void note_signal(int number) {
  const int saved_errno = errno;
  restore_handlers();
  if (getpid() == owner) {
    signal_received = true;
    [[maybe_unused]] const ssize_t written =
        answers ? write(STDERR_FILENO, answer.data(), answer.size()) : 0;
  } else if (number == SIGTERM) {
    // A forked helper sits out Ctrl-C, since the step may need it, but can still be terminated.
    static_cast<void>(raise(number));
  }
  errno = saved_errno;
}

}  // namespace

StopSignals::StopSignals(bool quiet) : is_first_(!in_use.exchange(true)) {
  if (!is_first_) {
    return;
  }
  signal_received = false;
  answers = !quiet;
  owner = getpid();
  struct sigaction action {};
  action.sa_handler = note_signal;
  action.sa_flags = SA_RESTART;
  for (std::size_t index = 0; index < numbers.size(); ++index) {
    sigaction(numbers[index], nullptr, &previous[index]);
  }
  for (const int number : numbers) {
    sigaction(number, &action, nullptr);
  }
}

StopSignals::~StopSignals() {
  if (is_first_) {
    restore_handlers();
    in_use = false;
  }
}

bool StopSignals::received() { return signal_received; }

bool is_told_to_stop(const TrainerOptions& options) {
  return options.stop.stop_requested() || (options.handle_signals && StopSignals::received());
}

}  // namespace stoker
