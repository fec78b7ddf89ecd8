#include "train/stop_signals.h"

#include <atomic>

namespace stoker {
namespace {

std::atomic<bool> signal_received = false;

void note_signal(int /*number*/) { signal_received = true; }

}  // namespace

StopSignals::StopSignals() {
  signal_received = false;
  struct sigaction action {};
  action.sa_handler = note_signal;
  action.sa_flags = static_cast<int>(SA_RESETHAND | SA_RESTART);
  sigaction(SIGINT, &action, &previous_interrupt_);
  sigaction(SIGTERM, &action, &previous_terminate_);
}

StopSignals::~StopSignals() {
  sigaction(SIGINT, &previous_interrupt_, nullptr);
  sigaction(SIGTERM, &previous_terminate_, nullptr);
}

bool StopSignals::received() { return signal_received; }

}  // namespace stoker
