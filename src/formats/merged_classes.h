#pragma once

#include <string>
#include <vector>

namespace stoker {

/// The classes of all the lists, in an order that does not depend on theirs. Every class keeps its
/// number if that can be. Otherwise what all lists start with comes first, as a background does,
/// and the rest is sorted, as class folders and the names in a table are.
std::vector<std::string> merge_classes(std::vector<std::vector<std::string>> lists);

}  // namespace stoker
