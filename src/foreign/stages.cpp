#include "foreign/stages.h"

#include <algorithm>
#include <mutex>
#include <utility>

#include "base/fork.h"
#include "base/host.h"
#include "data/plan.h"

namespace stoker::foreign {
namespace {

/// A stage of the kind `Base` that leaves its work to a function.
template <typename Base>
class Delegating : public Base {
 public:
  explicit Delegating(Function function) : function_(std::move(function)) {}

  /// Functions that share a runner ask for its threads once.
  int threads_needed() const override {
    return function_.number == 0 ? function_.runner->threads_needed() : 0;
  }
  std::shared_ptr<void> start() const override { return function_.runner->start(); }

 protected:
  const Function& function() const { return function_; }

  /// Takes both seeds from the context's next generator.
  Call new_call(Context& context) const {
    Random random = context.next_random();
    return {.function = function_.number, .seed = random.bits(), .global_seed = random.bits()};
  }

 private:
  Function function_;
};

class FunctionOperation final : public Delegating<Operation> {
 public:
  /// `ordinal` counts the flow's foreign operations before this one.
  FunctionOperation(Function function, std::int64_t ordinal)
      : Delegating(std::move(function)), ordinal_(ordinal) {}

  void apply(Sample& sample, Context& context) const override {
    sample.decode();
    // Global generators have keys of their own. Were they a random stage, moving a function from
    // threads to processes would change the draws of the stages after it.
    RandomKey key = context.key();
    key.use = RandomUse::globals;
    key.stage = ordinal_;
    Call call = new_call(context);
    call.global_seed = Random(key).bits();
    call.samples = {sample};
    sample.fields() = std::move(function().runner->run(call, context).fields());
  }

  std::string describe() const override { return function().name; }
  int random_stages() const override { return function().takes_random ? 1 : 0; }

 private:
  std::int64_t ordinal_;
};

class FunctionCollator final : public Delegating<Collator> {
 public:
  using Delegating::Delegating;

  Batch collate(std::vector<Sample> samples, Context& context) const override {
    Call call = new_call(context);
    call.samples = std::move(samples);
    return function().runner->run(call, context);
  }

  std::string describe() const override { return function().name; }
};

class FunctionSource final : public Delegating<Source> {
 public:
  FunctionSource(Function function, std::int64_t size, std::vector<std::string> classes)
      : Delegating(std::move(function)), size_(size), classes_(std::move(classes)) {}

  std::int64_t size() const override { return size_; }
  std::vector<std::string> classes() const override { return classes_; }

  Sample read(std::int64_t index, Context& context) const override {
    Call call = new_call(context);
    call.index = index;
    const bool runs_here = threads_needed() == 0;
    const auto turn = runs_here ? std::unique_lock(turn_mutex()) : std::unique_lock<std::mutex>();
    if (context.is_cancelled()) {
      throw Interrupted();
    }
    return function().runner->run(call, context);
  }

 private:
  std::mutex& turn_mutex() const {
    const std::lock_guard lock(mutex_);
    if (mark_.is_inherited()) {
      // One of the parent's threads may hold it, so it can be neither used nor destroyed.
      [[maybe_unused]] const std::mutex* const abandoned = turn_.release();
      turn_ = std::make_unique<std::mutex>();
      mark_ = ProcessMark();
    }
    return *turn_;
  }

  std::int64_t size_;
  std::vector<std::string> classes_;
  mutable ForkSafeMutex mutex_;
  mutable ProcessMark mark_;
  mutable std::unique_ptr<std::mutex> turn_ = std::make_unique<std::mutex>();
};

}  // namespace

DataFlow map(const DataFlow& flow, Function function) {
  const std::int64_t ordinal = std::ranges::count_if(flow.plan().stages(), [](const Stage* stage) {
    return dynamic_cast<const FunctionOperation*>(stage) != nullptr;
  });
  return flow.map(FunctionOperation(std::move(function), ordinal));
}

std::shared_ptr<const Collator> make_collator(Function function) {
  return std::make_shared<FunctionCollator>(std::move(function));
}

DataFlow from_items(Function function, std::int64_t size, std::vector<std::string> classes) {
  return DataFlow(std::make_shared<FunctionSource>(std::move(function), size, std::move(classes)));
}

}  // namespace stoker::foreign
