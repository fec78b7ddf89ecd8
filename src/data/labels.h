#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "stoker/base/sample.h"

namespace stoker {

/// Makes the field "label" int64 if it holds whole numbers of a narrower type.
void widen_labels(Sample& sample);

/// Renumbers labels to count through other classes. See `DataFlow::with_classes`.
class Relabelling {
 public:
  Relabelling(const std::vector<std::string>& own, std::vector<std::string> wanted);

  void apply(Sample& sample) const;

 private:
  std::vector<std::string> classes_;
  std::map<std::int64_t, std::int64_t> labels_;
};

}  // namespace stoker
