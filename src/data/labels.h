#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "stoker/base/sample.h"

namespace stoker {

/// Makes that field int64 if it holds whole numbers of a narrower type.
void widen_labels(Sample& sample, std::string_view name = "label");

/// The name of a number that no class has, in a format that leaves gaps between them. No sample has
/// such a label, so these need no match among other classes.
std::string unused_class(std::int64_t number);

/// Renumbers labels to count through other classes. See `DataFlow::with_classes`. In a sample with
/// no "label", the classes are those of its objects' "labels".
std::function<void(Sample&)> relabelling(const std::vector<std::string>& own,
                                         const std::vector<std::string>& wanted,
                                         const std::string& field);

}  // namespace stoker
