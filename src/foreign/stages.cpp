#include "foreign/stages.h"

#include <algorithm>
#include <utility>

#include "base/encoding/checksum.h"
#include "base/values/picture.h"
#include "stoker/base/error.h"

namespace stoker::foreign {
namespace {

constexpr std::int64_t hashed_items = 1024;

/// Such differ from one machine to the next.
bool is_absolute_path(const Field& field) {
  const auto* text = std::get_if<std::string>(&field.value);
  return field.kind == Kind::text && text != nullptr && text->starts_with('/');
}

/// A stage of the kind `Base` that leaves its work to a function.
template <typename Base>
class Delegating : public Base {
 public:
  explicit Delegating(Function function) : function_(std::move(function)) {}

  /// Functions that share a runner ask for its threads, and start it, once.
  int threads_needed() const override {
    return function_.number == 0 ? function_.runner->threads_needed() : 0;
  }
  std::shared_ptr<void> start() const override {
    return function_.number == 0 ? function_.runner->start() : nullptr;
  }
  Affinity affinity() const override { return function_.runner->affinity(); }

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

class SampleFunction : public Delegating<Operation> {
 public:
  SampleFunction(Function function, std::int64_t ordinal)
      : Delegating(std::move(function)), ordinal_(ordinal) {}

  std::string describe() const override { return function().name; }

 protected:
  Sample call_with(const Sample& sample, Context& context) const {
    // Global generators have keys of their own. Were they a random stage, adding any function
    // would change the draws of the stages after it.
    RandomKey key = context.key();
    key.use = RandomUse::globals;
    key.stage = ordinal_;
    Call call = new_call(context);
    call.global_seed = Random(key).bits();
    call.samples = {sample};
    return function().runner->run(call, context);
  }

 private:
  std::int64_t ordinal_;
};

class FunctionOperation final : public SampleFunction {
 public:
  using SampleFunction::SampleFunction;

  void apply(Sample& sample, Context& context) const override {
    call_on_decoded(sample,
                    [&] { sample.fields() = std::move(call_with(sample, context).fields()); });
  }

  int random_stages() const override { return function().takes_random ? 1 : 0; }
  bool decodes() const override { return true; }
};

class FunctionPredicate final : public SampleFunction {
 public:
  using SampleFunction::SampleFunction;

  void apply(Sample& sample, Context& context) const override {
    Context own_memory = context.with_key(context.key());
    if (!call_with(sample, own_memory)["keep"].item<bool>()) {
      sample.drop();
    }
  }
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
  FunctionSource(Function function, Items items)
      : Delegating(std::move(function)), items_(std::move(items)) {}

  std::int64_t size() const override { return items_.size; }
  std::vector<std::string> classes() const override { return items_.classes; }

  Sample read(std::int64_t index, Context& context) const override {
    const RandomKey key = context.key();
    Call call = new_call(context);
    call.index = index;
    call.epoch = key.epoch;
    // A data set takes no generator. This one is for its `set_epoch`, and so alike in all workers.
    call.seed = Random({key.seed, RandomUse::globals, key.epoch, -1}).bits();
    return function().runner->run(call, context);
  }

  std::string contents_hash() const override {
    if (!items_.is_plain) {
      return items_.known_hash;
    }
    const std::shared_ptr<void> lease = start();
    Hasher hasher;
    const std::int64_t count = std::min(size(), hashed_items);
    for (std::int64_t probe = 0; probe < count; ++probe) {
      try {
        Context context;
        Sample sample = read(probe * size() / count, context);
        std::erase_if(sample.fields(), is_absolute_path);
        hasher.add(sample);
        for (const Field& field : sample.fields()) {
          if (const Object* object = field.object()) {
            hasher.add(items_.fingerprint_of(*object));
          }
        }
      } catch (const Error&) {  // NOLINT(bugprone-empty-catch)
        // Reading that sample will report it.
      }
    }
    return hasher.hex();
  }

 private:
  Items items_;
};

}  // namespace

OperationPointer make_operation(Function function, std::int64_t ordinal) {
  return std::make_shared<FunctionOperation>(std::move(function), ordinal);
}

OperationPointer make_predicate(Function function, std::int64_t ordinal) {
  return std::make_shared<FunctionPredicate>(std::move(function), ordinal);
}

std::shared_ptr<const Collator> make_collator(Function function) {
  return std::make_shared<FunctionCollator>(std::move(function));
}

DataFlow from_items(Function function, Items items) {
  return DataFlow(std::make_shared<FunctionSource>(std::move(function), std::move(items)));
}

}  // namespace stoker::foreign
