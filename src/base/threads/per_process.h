#pragma once

#include <atomic>
#include <memory>

#include "base/threads/fork.h"

namespace stoker {

/// The process's one T. A forked child gets a new one, since the parent's may be locked by threads
/// that the child lacks. None is ever destroyed, so threads may use it during the exit.
template <typename T>
T& per_process() {
  struct Marked {
    ProcessMark mark;
    T value;
  };
  static std::atomic<Marked*> current = nullptr;
  Marked* found = current;
  if (found == nullptr || found->mark.is_inherited()) {
    auto made = std::make_unique<Marked>();
    if (current.compare_exchange_strong(found, made.get())) {
      found = made.release();
    }
  }
  return found->value;
}

}  // namespace stoker
