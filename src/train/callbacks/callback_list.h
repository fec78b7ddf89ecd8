#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "stoker/train/callback.h"
#include "train/loop/monitor.h"

namespace stoker {

/// A Trainer's callbacks, in the order they run, each under a name of its own.
class CallbackList {
 public:
  void add(std::shared_ptr<Callback> callback);

  template <typename T>
  std::vector<T*> all() const {
    std::vector<T*> found;
    for (const Entry& entry : entries_) {
      if (auto* callback = dynamic_cast<T*>(entry.callback.get())) {
        found.push_back(callback);
      }
    }
    return found;
  }
  /// The first of them, or null.
  template <typename T>
  const T* find() const {
    const std::vector<T*> found = all<T>();
    return found.empty() ? nullptr : found.front();
  }

  /// The time goes to the phase that suits each callback, and afterwards to `other`.
  void call(void (Callback::*hook)(Run&), Run& run, Monitor& monitor);

  /// Whether none runs a user's code that could make requests of the run.
  bool are_all_built_in() const;

  /// Whether each that measures has logged something since `before_run`.
  bool have_measured() const;

  using Texts = std::map<std::string, std::string>;
  /// The settings of the callbacks that measure, or of the others. Empty texts are left out.
  Texts settings(bool measuring) const;
  Texts states() const;
  void load_states(const Texts& states) const;

 private:
  /// Validation must see this step's average, and a person's values overrule any schedule.
  enum class Turn : std::uint8_t { averaging, measuring, acting, overruling };

  struct Entry {
    std::string name;
    std::shared_ptr<Callback> callback;
    Turn turn;
    Phase phase;
    bool has_logged = false;
  };

  std::vector<Entry> entries_;
};

}  // namespace stoker
