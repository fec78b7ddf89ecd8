#include "data/executor/visit.h"

#include <utility>

#include "base/threads/host.h"
#include "base/threads/permits.h"

namespace stoker {
namespace {

thread_local const Visit* innermost_visit = nullptr;
thread_local const Messenger* own_messenger = nullptr;

}  // namespace

Visit::Call::Call() {
  if (innermost_visit != nullptr) {
    ++innermost_visit->calls_;
  }
}

Visit::Call::~Call() {
  if (innermost_visit != nullptr) {
    --innermost_visit->calls_;
  }
}

Visit::Visit() : outer_(innermost_visit) {
  if (outer_ == nullptr || outer_->calls_ > 0) {
    innermost_visit = this;
  }
}

Visit::~Visit() { innermost_visit = outer_; }

const Visit* Visit::current() { return innermost_visit; }

void Visit::take_turn() const {
  for (const Visit* visit = this; visit != nullptr; visit = visit->outer_) {
    if (visit->turn_) {
      return;
    }
  }
  static auto* const turn = new Permits(1);  // Threads may use it while the process exits.
  turn_ = turn->take(check_interrupt);
}

Messenger::Messenger(std::function<void(const Errand&)> send) : send_(std::move(send)) {
  own_messenger = this;
}

Messenger::~Messenger() { own_messenger = nullptr; }

void on_consumer(const Errand& errand) {
  if (innermost_visit != nullptr) {
    errand();
  } else if (own_messenger != nullptr) {
    own_messenger->send_(errand);
  } else {
    const Visit visit;
    errand();
  }
}

}  // namespace stoker
