#pragma once

#include "base/json.h"
#include "train/run_state.h"

/// A run's state as JSON, without its arrays: for checkpoints, and for other ranks.
namespace stoker {

void to_json(Json& json, const Tally& tally);
void from_json(const Json& json, Tally& tally);
void to_json(Json& json, const LoopState& state);
void from_json(const Json& json, LoopState& state);
void to_json(Json& json, const RankState& state);
void from_json(const Json& json, RankState& state);
void to_json(Json& json, const Snapshot& snapshot);
void from_json(const Json& json, Snapshot& snapshot);
void to_json(Json& json, const History& history);
void from_json(const Json& json, History& history);

}  // namespace stoker
