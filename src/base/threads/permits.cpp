#include "base/threads/permits.h"

#include <condition_variable>

#include "base/threads/host.h"

namespace stoker {

struct Permits::State {
  ProcessMark mark;
  std::mutex mutex;
  std::condition_variable given_back;
  int taken = 0;

  static std::shared_ptr<State> make() {
    // Destroying the parent's would wait for its threads.
    return {new State, [](const State* state) {
              if (!state->mark.is_inherited()) {
                delete state;
              }
            }};
  }

  void give_back() {
    if (!mark.is_inherited()) {
      const std::lock_guard lock(mutex);
      --taken;
      given_back.notify_one();
    }
  }
};

std::shared_ptr<void> Permits::take(const std::function<void()>& check) {
  std::unique_lock outer(mutex_);
  if (!state_ || state_->mark.is_inherited()) {
    state_ = State::make();
  }
  const std::shared_ptr<State> state = state_;
  outer.unlock();
  while (true) {
    check();
    std::unique_lock lock(state->mutex);
    if (state->given_back.wait_for(lock, poll_interval, [&] { return state->taken < count_; })) {
      ++state->taken;
      lock.unlock();
      return {state.get(), [state](State* /*same*/) { state->give_back(); }};
    }
  }
}

}  // namespace stoker
