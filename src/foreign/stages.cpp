#include "foreign/stages.h"

#include <mutex>
#include <optional>
#include <utility>

#include "base/fork.h"
#include "base/host.h"
#include "stoker/base/error.h"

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

class FunctionPredicate final : public Delegating<Operation> {
 public:
  using Delegating::Delegating;

  void apply(Sample& sample, Context& context) const override {
    Context own_memory = context.with_key(context.key());
    Call call = new_call(own_memory);
    call.samples = {sample};
    if (!function().runner->run(call, own_memory)["keep"].item<bool>()) {
      sample.drop();
    }
  }

  std::string describe() const override { return function().name; }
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

/// The right to read a data set in this process. There is one for all of them, since a training
/// and a validation set are often views of the same files.
class Turn {
 public:
  explicit Turn(const Context& context) : lock_(mutex(), std::defer_lock) {
    do {
      if (context.is_cancelled()) {
        throw Interrupted();
      }
      check_interrupt();
    } while (!lock_.try_lock_until(std::chrono::system_clock::now() + poll_interval));
    is_held_here = true;
  }
  Turn(const Turn&) = delete;
  Turn& operator=(const Turn&) = delete;
  ~Turn() { is_held_here = false; }

  static inline thread_local bool is_held_here = false;

 private:
  /// Never destroyed. A forked child makes its own, since one of the parent's threads may hold it.
  static std::timed_mutex& mutex() {
    struct Current {
      ForkSafeMutex guard;
      ProcessMark mark;
      std::timed_mutex* turn = new std::timed_mutex;
    };
    static auto* const current = new Current;
    const std::lock_guard lock(current->guard);
    if (current->mark.is_inherited()) {
      current->mark = ProcessMark();
      current->turn = new std::timed_mutex;
    }
    return *current->turn;
  }

  std::unique_lock<std::timed_mutex> lock_;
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
    std::optional<Turn> turn;
    if (threads_needed() == 0) {
      turn.emplace(context);
    }
    return function().runner->run(call, context);
  }

  std::shared_ptr<void> start() const override {
    if (Turn::is_held_here && threads_needed() == 0) {
      throw UsageError("a data set cannot loop over a flow of another while it is being read, ",
                       "unless one of them has processes");
    }
    return Delegating::start();
  }

 private:
  std::int64_t size_;
  std::vector<std::string> classes_;
};

}  // namespace

OperationPointer make_operation(Function function, std::int64_t ordinal) {
  return std::make_shared<FunctionOperation>(std::move(function), ordinal);
}

OperationPointer make_predicate(Function function) {
  return std::make_shared<FunctionPredicate>(std::move(function));
}

std::shared_ptr<const Collator> make_collator(Function function) {
  return std::make_shared<FunctionCollator>(std::move(function));
}

DataFlow from_items(Function function, std::int64_t size, std::vector<std::string> classes) {
  return DataFlow(std::make_shared<FunctionSource>(std::move(function), size, std::move(classes)));
}

}  // namespace stoker::foreign
