#pragma once

#include "base/encoding/json.h"
#include "train/checkpoint/run_state.h"

/// A run's state as JSON, without its arrays: for checkpoints, and for other ranks.
namespace stoker {

void to_json(Json& json, const Tally& value);
void from_json(const Json& json, Tally& value);
void to_json(Json& json, const LoopState& value);
void from_json(const Json& json, LoopState& value);
void to_json(Json& json, const RankState& value);
void from_json(const Json& json, RankState& value);
void to_json(Json& json, const Snapshot& value);
void from_json(const Json& json, Snapshot& value);

}  // namespace stoker
