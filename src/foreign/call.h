#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "stoker/base/sample.h"
#include "stoker/data/stage.h"

/// Functions that are written in another language, as stages of a flow.
namespace stoker::foreign {

/// All that one call of a function depends on, so that it gives the same wherever it runs.
struct Call {
  /// Which of a runner's functions is meant.
  std::int64_t function = 0;
  /// For the generator that the function is given, and for its language's global ones.
  std::uint64_t seed = 0;
  std::uint64_t global_seed = 0;
  /// What a source is asked for.
  std::int64_t index = 0;
  std::int64_t epoch = 0;
  /// One for an operation, and a batch's worth for a collator.
  std::vector<Sample> samples = {};
};

/// Carries out calls, on the calling thread or elsewhere. Many threads use it at once.
class Runner : public Stage {
 public:
  /// The result's arrays come from `context`.
  virtual Sample run(const Call& call, Context& context) const = 0;
};

/// The exception that a function raised, as an object of this process or serialized by another.
struct Cause {
  std::shared_ptr<void> object = {};
  std::string serialized = {};
};

struct Failure {
  /// The name of the Error to throw. Any that is not known means FunctionError.
  std::string type;
  std::string message;
  Cause cause;

  /// Throws that Error, with the Cause nested in it.
  [[noreturn]] void raise() const;
};

}  // namespace stoker::foreign
