#pragma once

#include <concepts>
#include <functional>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "stoker/base/sample.h"
#include "stoker/data/stage.h"

namespace stoker {

class Operation;
using OperationPointer = std::shared_ptr<const Operation>;

/// Changes one sample, or after `batch` one batch. Many threads call it at once, so it keeps no
/// state, and it takes all its random numbers from the context.
class Operation : public Stage {
 public:
  virtual void apply(Sample& sample, Context& context) const = 0;

  /// The name and every parameter that affects the result: "RandomFlip(p=0.5)". Statistics show
  /// it, and a resumed run compares it.
  virtual std::string describe() const = 0;

  /// How many generators `apply` takes from its context. Stages are numbered among the random
  /// ones alone, so that adding a deterministic operation changes no draw.
  virtual int random_stages() const { return 0; }

  /// Whether it starts by decoding every image, which another thread may then do beforehand.
  virtual bool decodes() const { return false; }

  /// One operation that gives the same bytes as this one followed by `next`, but faster. Null if
  /// there is none.
  virtual OperationPointer fuse(const Operation& /*next*/) const { return nullptr; }
};

namespace internal {
OperationPointer wrap_function(std::function<Sample(Sample)> function);
OperationPointer wrap_function(std::function<Sample(Sample, Random&)> function);
}  // namespace internal

/// Anything that `DataFlow::map` takes, as a pointer. A function sees images decoded and writable,
/// and what it returns replaces the sample.
template <typename T>
OperationPointer make_operation(T value) {
  if constexpr (std::derived_from<T, Operation>) {
    return std::make_shared<const T>(std::move(value));
  } else if constexpr (std::convertible_to<T, OperationPointer>) {
    return value;
  } else {
    return internal::wrap_function(std::move(value));
  }
}

/// Makes a batch out of samples, in place of stacking them. Many threads call it at once.
class Collator : public Stage {
 public:
  /// The samples have their images decoded, and there is at least one.
  virtual Batch collate(std::vector<Sample> samples, Context& context) const = 0;
  /// As for an operation.
  virtual std::string describe() const = 0;
};

std::shared_ptr<const Collator> make_collator(std::function<Batch(std::vector<Sample>)> function);

}  // namespace stoker
