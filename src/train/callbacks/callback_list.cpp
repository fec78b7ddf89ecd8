#include "train/callbacks/callback_list.h"

#include <algorithm>
#include <utility>

#include "stoker/base/error.h"
#include "stoker/train/callbacks.h"
#include "train/callbacks/inspect.h"

namespace stoker {
namespace {

template <typename T>
bool is(const Callback& callback) {
  return dynamic_cast<const T*>(&callback) != nullptr;
}

template <typename... Types>
bool is_exactly_one_of(const Callback& callback) {
  return ((typeid(callback) == typeid(Types)) || ...);
}

}  // namespace

void CallbackList::add(std::shared_ptr<Callback> callback) {
  if (!callback) {
    throw UsageError("Trainer: a callback is null");
  }
  const bool is_single = is<KeepBest>(*callback) || is<Ema>(*callback) || is<Schedule>(*callback) ||
                         is<Variable>(*callback);
  std::string name = callback->name();
  for (int number = 2; std::ranges::count(entries_, name, &Entry::name) > 0; ++number) {
    if (is_single) {
      throw UsageError("Trainer: a run takes one ", name, ", got a second");
    }
    name = concat(callback->name(), " ", number);
  }
  Entry entry{name, nullptr, callback->measures() ? Turn::measuring : Turn::acting, Phase::other};
  if (is<Ema>(*callback)) {
    entry.turn = Turn::averaging;
    entry.phase = Phase::step;
  } else if (is<LiveValues>(*callback)) {
    entry.turn = Turn::overruling;
  } else if (is<Validate>(*callback)) {
    entry.phase = Phase::validation;
  } else if (is<KeepBest>(*callback)) {
    entry.phase = Phase::saving;
  }
  entry.callback = std::move(callback);
  entries_.insert(std::ranges::upper_bound(entries_, entry.turn, {}, &Entry::turn), entry);
}

void CallbackList::call(void (Callback::*hook)(Run&), Run& run, Monitor& monitor) {
  for (Entry& entry : entries_) {
    const std::size_t logged = run.logged().size();
    monitor.enter(entry.phase);
    (*entry.callback.*hook)(run);
    entry.has_logged =
        hook != &Callback::before_run && (entry.has_logged || run.logged().size() > logged);
  }
  monitor.enter(Phase::other);
}

bool CallbackList::are_all_built_in() const {
  return std::ranges::all_of(entries_, [](const Entry& entry) {
    return is_exactly_one_of<Validate, KeepBest, EarlyStop, Ema, Checkpoint, Schedule, Variable,
                             LiveValues, Inspect, LightInspection>(*entry.callback);
  });
}

bool CallbackList::have_measured() const {
  return std::ranges::all_of(entries_, [](const Entry& entry) {
    return entry.turn != Turn::measuring || entry.has_logged;
  });
}

CallbackList::Texts CallbackList::settings(bool measuring) const {
  Texts texts;
  for (const Entry& entry : entries_) {
    if ((entry.turn == Turn::measuring) == measuring) {
      texts[entry.name] = entry.callback->settings();
    }
  }
  std::erase_if(texts, [](const auto& named) { return named.second.empty(); });
  return texts;
}

CallbackList::Texts CallbackList::states() const {
  Texts texts;
  for (const Entry& entry : entries_) {
    if (std::string text = entry.callback->state(); !text.empty()) {
      texts[entry.name] = std::move(text);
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
