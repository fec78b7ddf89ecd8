#include "train/callback_list.h"

#include <algorithm>
#include <utility>

#include "stoker/base/error.h"
#include "stoker/train/callbacks.h"

namespace stoker {

void CallbackList::add(std::shared_ptr<Callback> callback) {
  if (!callback) {
    throw UsageError("Trainer: a callback is null");
  }
  if (dynamic_cast<const KeepBest*>(callback.get()) != nullptr && find<KeepBest>() != nullptr) {
    throw UsageError("Trainer: a run keeps one set of best weights, so it takes one KeepBest");
  }
  std::string name = callback->name();
  for (int number = 2; std::ranges::count(entries_, name, &Entry::name) > 0; ++number) {
    name = concat(callback->name(), " ", number);
  }
  entries_.push_back({name, std::move(callback)});
  std::stable_partition(entries_.begin(), entries_.end(),
                        [](const Entry& entry) { return entry.callback->measures(); });
}

void CallbackList::call(void (Callback::*hook)(Run&), Run& run) const {
  for (const Entry& entry : entries_) {
    (*entry.callback.*hook)(run);
  }
}

CallbackList::Texts CallbackList::settings(bool measuring) const {
  Texts texts;
  for (const auto& [name, callback] : entries_) {
    if (std::string text = callback->measures() == measuring ? callback->settings() : "";
        !text.empty()) {
      texts[name] = std::move(text);
    }
  }
  return texts;
}

CallbackList::Texts CallbackList::states() const {
  Texts texts;
  for (const auto& [name, callback] : entries_) {
    if (std::string text = callback->state(); !text.empty()) {
      texts[name] = std::move(text);
    }
  }
  return texts;
}

void CallbackList::load_states(const Texts& states) const {
  for (const Entry& entry : entries_) {
    if (const auto state = states.find(entry.name); state != states.end()) {
      with_place(entry.name, [&] { entry.callback->load_state(state->second); });
    }
  }
}

}  // namespace stoker
