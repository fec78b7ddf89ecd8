#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "stoker/base/sample.h"

namespace stoker {

/// Makes that field int64 if it holds whole numbers of a narrower type.
void widen_labels(Sample& sample, std::string_view name = "label");

/// Renumbers labels to count through other classes. See `DataFlow::with_classes`.
class Relabelling {
 public:
  Relabelling(const std::vector<std::string>& own, std::vector<std::string> wanted,
              std::string field);

  void apply(Sample& sample) const;

 private:
  std::vector<std::string> classes_;
  std::string field_;
  std::map<std::int64_t, std::int64_t> labels_;
};

}  // namespace stoker
