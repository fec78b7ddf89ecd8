#pragma once

#include <string>
#include <vector>

#include "train/checkpoint/run_state.h"

namespace stoker {

/// The weights that are frozen in both programs and that the run has never changed, but that the
/// learner has other values for. `identity` gets the checksums that the run began with.
///
/// A program that seeds nothing cannot draw a layer's first weights again. So for it, those that
/// look like another draw from the same distribution do not count, if they are enough to tell.
std::vector<std::string> swapped_weights(const Snapshot& snapshot, const LearnerRoles& roles,
                                         Identity& identity);

}  // namespace stoker
