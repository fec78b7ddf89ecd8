#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "stoker/train/state.h"
#include "train/learner/learner_roles.h"

/// A learner's state, through its role Checkpointing if it has that, and else its other methods.
namespace stoker {

/// Checksums of arrays, by name.
using Digests = std::map<std::string, std::uint64_t>;

HeldArrays held_state(const LearnerRoles& roles, StatePart part);
void load_state_part(const LearnerRoles& roles, bool is_sharded, StatePart part,
                     const StoredArrays& stored);

bool has_shards(const HeldArrays& arrays);
ArrayType whole_type_of(const HeldArray& array);
Region region_of(const HeldArray& array);

/// Those of parameters that are not being trained, under all their names.
HeldArrays frozen_among(const HeldArrays& weights, const std::vector<ParameterInfo>& parameters);

/// They tell whether arrays have changed, without copying them off their device. So they cannot be
/// compared with those from another kind of device.
Digests quick_digests_of(const HeldArrays& arrays);

}  // namespace stoker
