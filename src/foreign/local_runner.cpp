#include "foreign/local_runner.h"

#include <utility>

#include "base/checks.h"
#include "base/threads/permits.h"
#include "data/executor/visit.h"
#include "data/failure.h"

namespace stoker::foreign {
namespace {

constexpr int max_threads = 1024;

class LocalRunner final : public Runner {
 public:
  LocalRunner(int threads, LocalFunctions functions)
      : functions_(std::move(functions)), threads_(threads), permits_(threads) {}

  int threads_needed() const override { return threads_; }
  Affinity affinity() const override {
    return threads_ == 0 ? Affinity::consumer : Affinity::epoch;
  }

  std::shared_ptr<void> start() const override {
    functions_.start();
    return nullptr;
  }

  Sample run(const Call& call, Context& context) const override {
    if (threads_ > 0) {
      const std::shared_ptr<void> permit = permits_.take([&] { check_wanted(context); });
      return call_here(call, context);
    }
    Sample result;
    on_consumer([&] {
      Visit::current()->take_turn();
      result = call_here(call, context);
    });
    return result;
  }

 private:
  Sample call_here(const Call& call, Context& context) const {
    const Visit::Call calling;
    return functions_.call(call, context);
  }

  LocalFunctions functions_;
  int threads_;
  mutable Permits permits_;
};

}  // namespace

std::shared_ptr<const Runner> make_local_runner(int threads, LocalFunctions functions) {
  check_between("threads", threads, 0, max_threads);
  return std::make_shared<LocalRunner>(threads, std::move(functions));
}

}  // namespace stoker::foreign
