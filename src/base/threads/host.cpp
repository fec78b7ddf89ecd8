#include "base/threads/host.h"

#include <atomic>
#include <iostream>
#include <utility>

#include "base/threads/wait_check.h"

namespace stoker {
namespace {

Host plain_host;
std::atomic<Host*> current_host = &plain_host;
thread_local const WaitCheck* innermost_check = nullptr;

}  // namespace

void Host::write_console(const std::string& text) { std::cerr << text; }

Host& Host::current() { return *current_host; }

void Host::use(Host& host) { current_host = &host; }

WaitCheck::WaitCheck(std::function<void()> check)
    : check_(std::move(check)), outer_(std::exchange(innermost_check, this)) {}

WaitCheck::~WaitCheck() { innermost_check = outer_; }

void WaitCheck::call() {
  if (innermost_check != nullptr) {
    innermost_check->check_();
  }
}

void check_interrupt() {
  WaitCheck::call();
  thread_local std::chrono::steady_clock::time_point last_poll;
  if (const auto now = std::chrono::steady_clock::now(); now - last_poll >= poll_interval) {
    last_poll = now;
    Host::current().poll();
  }
}

}  // namespace stoker
