#pragma once

#include <optional>
#include <vector>

#include "train/checkpoint/run_state.h"

/// Only rank 0 reads and writes checkpoints. All ranks call these together, to pass it their own
/// parts and to get them back.
namespace stoker {

/// On rank 0, the states of the others. `own.optimizer_state` must be whole.
std::vector<RankState> gather_ranks(Group& group, RankState own);

/// Gives each rank rank 0's snapshot, with its own state in the place of rank 0's if there is one.
std::optional<Snapshot> share_snapshot(Group& group, std::optional<Snapshot> snapshot);

}  // namespace stoker
