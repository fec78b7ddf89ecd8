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
  std::ranges::stable_partition(entries_,
                                [](const Entry& entry) { return entry.callback->measures(); });
}

void CallbackList::call(void (Callback::*hook)(Run&), Run& run) const {
  for (const Entry& entry : entries_) {
    (*entry.callback.*hook)(run);
  }
}

CallbackList::Texts CallbackList::collect(std::string (Callback::*text)() const) const {
  Texts texts;
  for (const Entry& entry : entries_) {
    if (std::string value = (*entry.callback.*text)(); !value.empty()) {
      texts[entry.name] = std::move(value);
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
