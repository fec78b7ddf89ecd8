#pragma once

#include <string>
#include <string_view>
#include <vector>

#include <functional>
#include "stoker/base/sample.h"

namespace stoker {

/// Makes that field int64 if it holds whole numbers of a narrower type.
void widen_labels(Sample& sample, std::string_view name = "label");

/// Renumbers labels to count through other classes. See `DataFlow::with_classes`.
std::function<void(Sample&)> relabelling(const std::vector<std::string>& own,
                                         const std::vector<std::string>& wanted,
                                         const std::string& field);

}  // namespace stoker
