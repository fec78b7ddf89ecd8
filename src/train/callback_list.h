#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "stoker/train/callback.h"

namespace stoker {

/// A Trainer's callbacks, in the order they run, each under a name of its own.
class CallbackList {
 public:
  void add(std::shared_ptr<Callback> callback);

  /// The first of type T, or null.
  template <typename T>
  const T* find() const {
    for (const Entry& entry : entries_) {
      if (const auto* found = dynamic_cast<const T*>(entry.callback.get())) {
        return found;
      }
    }
    return nullptr;
  }

  void call(void (Callback::*hook)(Run&), Run& run) const;

  using Texts = std::map<std::string, std::string>;
  /// The settings of the callbacks that measure, or of the others. Empty texts are left out.
  Texts settings(bool measuring) const;
  Texts states() const;
  void load_states(const Texts& states) const;

 private:
  struct Entry {
    std::string name;
    std::shared_ptr<Callback> callback;
  };

  std::vector<Entry> entries_;
};

}  // namespace stoker
