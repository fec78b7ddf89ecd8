#pragma once

#include <map>
#include <string>
#include <vector>

#include "stoker/group/group.h"

namespace stoker {

using Weights = std::map<std::string, Array>;

Weights copy_of(Weights weights);

/// The mean of the ranks' weights, each counting for its entry of `samples`, which must not all be
/// 0. Whole numbers come from the first rank that counts.
///
/// It is their changes since `start`, where all were equal, that are averaged. So what no rank has
/// changed stays exactly as it is, even if it is infinite.
Weights average_weights(Group& group, const Weights& own, const Weights& start,
                        const std::vector<double>& samples);

}  // namespace stoker
