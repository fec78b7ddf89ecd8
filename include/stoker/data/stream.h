#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "stoker/base/random.h"
#include "stoker/base/sample.h"
#include "stoker/data/stage.h"

namespace stoker {

/// Gives the next sample of one pass over a stream, or nothing at its end. The caller may keep the
/// sample and write into its arrays.
using Pass = std::function<std::optional<Sample>()>;

/// A data set that can only be read from its start. A run can be repeated and resumed exactly if a
/// pass is a function of the arguments of `open`.
class Stream {
 public:
  virtual ~Stream() = default;

  /// Starts an epoch. One thread opens a pass, reads it and destroys it.
  virtual Pass open(std::int64_t epoch, Random random) const = 0;

  /// The samples in each pass, if that is known. A pass of another length is an error.
  virtual std::optional<std::int64_t> size() const { return std::nullopt; }

  /// The name of each value of the field "label". Empty if labels are only numbers.
  virtual std::vector<std::string> classes() const { return {}; }

  virtual Affinity affinity() const { return Affinity::none; }
};

}  // namespace stoker
