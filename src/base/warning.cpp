#include "stoker/base/warning.h"

#include <mutex>
#include <utility>

#include "base/encoding/text.h"
#include "base/threads/fork.h"
#include "base/threads/host.h"

namespace stoker {
namespace {

ForkSafeMutex handler_mutex;
WarningHandler current_handler;

}  // namespace

void warn(const std::string& message) {
  std::unique_lock lock(handler_mutex);
  const WarningHandler handler = current_handler;
  lock.unlock();
  if (handler) {
    handler(message);
  } else {
    Host::current().write_console("warning: " + printable(message) + "\n");
  }
}

WarningHandler set_warning_handler(WarningHandler handler) {
  const std::lock_guard lock(handler_mutex);
  return std::exchange(current_handler, std::move(handler));
}

}  // namespace stoker
