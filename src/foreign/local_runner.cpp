#include "foreign/local_runner.h"

#include <utility>

#include "base/threads/permits.h"
#include "data/executor/visit.h"
#include "stoker/base/error.h"

namespace stoker::foreign {
namespace {

constexpr int max_threads = 1024;

class LocalRunner : public Runner {
 public:
  explicit LocalRunner(LocalFunctions functions) : functions_(std::move(functions)) {}

  std::shared_ptr<void> start() const override {
    functions_.start();
    return nullptr;
  }

 protected:
  Sample call_here(const Call& call, Context& context) const {
    const Visit::Call calling;
    return functions_.call(call, context);
  }

 private:
  LocalFunctions functions_;
};

class ConsumerRunner final : public LocalRunner {
 public:
  using LocalRunner::LocalRunner;

  Affinity affinity() const override { return Affinity::consumer; }

  Sample run(const Call& call, Context& context) const override {
    Sample result;
    on_consumer([&] {
      Visit::current()->take_turn();
      result = call_here(call, context);
    });
    return result;
  }
};

class ThreadRunner final : public LocalRunner {
 public:
  ThreadRunner(int threads, LocalFunctions functions)
      : LocalRunner(std::move(functions)), threads_(threads), permits_(threads) {}

  int threads_needed() const override { return threads_; }
  Affinity affinity() const override { return Affinity::epoch; }

  Sample run(const Call& call, Context& context) const override {
    const std::shared_ptr<void> permit = permits_.take([&] { check_wanted(context); });
    return call_here(call, context);
  }

 private:
  int threads_;
  mutable Permits permits_;
};

}  // namespace

std::shared_ptr<const Runner> make_consumer_runner(LocalFunctions functions) {
  return std::make_shared<ConsumerRunner>(std::move(functions));
}

std::shared_ptr<const Runner> make_thread_runner(int threads, LocalFunctions functions) {
  if (threads < 1 || threads > max_threads) {
    throw UsageError("threads must be between 0 and ", max_threads, ", not ", threads);
  }
  return std::make_shared<ThreadRunner>(threads, std::move(functions));
}

}  // namespace stoker::foreign
