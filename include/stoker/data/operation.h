#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "stoker/base/random.h"
#include "stoker/base/sample.h"

namespace stoker {

/// What a flow lends an operation for one sample.
class Context {
 public:
  explicit Context(const RandomKey& key) : key_(key) {}
  virtual ~Context() = default;

  /// The generator of the operation's next random stage. Call it once per stage, in order.
  Random next_random() {
    Random random(key_);
    ++key_.stage;
    return random;
  }

  /// Uninitialized memory for the new value of `field`. For the last operation before `batch`
  /// this is the sample's row of the batch itself, which saves a copy.
  virtual Array allocate(std::string_view /*field*/, const ArrayType& type) { return Array(type); }

 private:
  RandomKey key_;
};

class Operation;
using OperationPointer = std::shared_ptr<const Operation>;

/// Changes one sample, or after `batch` one batch. Many threads call it at once, so it keeps no
/// state, and it takes all its random numbers from the context.
class Operation {
 public:
  virtual ~Operation() = default;

  virtual void apply(Sample& sample, Context& context) const = 0;

  /// The name and every parameter that affects the result: "RandomFlip(p=0.5)". Statistics show
  /// it, and a resumed run compares it.
  virtual std::string describe() const = 0;

  /// How many generators `apply` takes from its context. Stages are numbered among the random
  /// ones alone, so that adding a deterministic operation changes no draw.
  virtual int random_stages() const { return 0; }

  /// One operation that gives the same bytes as this one followed by `next`, but faster. Null if
  /// there is none.
  virtual OperationPointer fuse(const Operation& /*next*/) const { return nullptr; }
};

/// Wraps a function as an operation; `DataFlow::map` does so by itself. The function sees images
/// decoded and writable, and what it returns replaces the sample.
OperationPointer make_operation(std::function<Sample(Sample)> function);
OperationPointer make_operation(std::function<Sample(Sample, Random&)> function);

}  // namespace stoker
