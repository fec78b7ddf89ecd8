#pragma once

#include "stoker/train/learner.h"

namespace stoker {

/// Runs `action`, and then `cleanup` even if that has thrown. The first error prevails.
template <typename Action, typename Cleanup>
void run_then(const Action& action, const Cleanup& cleanup) {
  try {
    action();
  } catch (...) {
    try {
      cleanup();
    } catch (...) {  // NOLINT(bugprone-empty-catch)
    }
    throw;
  }
  cleanup();
}

template <typename Action>
void during(roles::ProcessSettings& process, Activity activity, const Action& action) {
  process.begin(activity);
  run_then(action, [&] { process.end(activity); });
}

}  // namespace stoker
