#include "base/threads/host.h"

#include <atomic>
#include <iostream>

namespace stoker {
namespace {

Host plain_host;
std::atomic<Host*> current_host = &plain_host;

}  // namespace

void Host::write_console(const std::string& text) { std::cerr << text; }

Host& Host::current() { return *current_host; }

void Host::use(Host& host) { current_host = &host; }

void check_interrupt() {
  thread_local std::chrono::steady_clock::time_point last_poll;
  if (const auto now = std::chrono::steady_clock::now(); now - last_poll >= poll_interval) {
    last_poll = now;
    Host::current().poll();
  }
}

}  // namespace stoker
