#include "train/checkpoint/arrays/held_state.h"

#include <algorithm>

#include "base/encoding/checksum.h"
#include "base/lists.h"
#include "base/threads/spreading.h"
#include "train/checkpoint/arrays/stored_weights.h"

namespace stoker {
namespace {

NamedArrays whole_state(const LearnerRoles& roles, StatePart part) {
  switch (part) {
    case StatePart::weights:
      return roles.learner.weights();
    case StatePart::saved_weights:
      return roles.learner.saved_weights();
    case StatePart::optimizer_state:
      return roles.optimizer.optimizer_state();
    default:
      return roles.averaging.average();
  }
}

}  // namespace

HeldArray HeldArray::of(const Array& array) {
  return {.type = array.type(), .fetch = [array] { return array; }};
}

void roles::Checkpointing::load_shards(StatePart /*part*/, const StoredArrays& /*stored*/) {
  throw UsageError("a Learner whose weights are sharded must define load_shards");
}

HeldArrays held_state(const LearnerRoles& roles, StatePart part) {
  if (auto* checkpointing = roles.learner.as<roles::Checkpointing>()) {
    return checkpointing->held_state(part);
  }
  HeldArrays held;
  for (const auto& [name, array] : whole_state(roles, part)) {
    held[name] = HeldArray::of(array);
  }
  return held;
}

void load_state_part(const LearnerRoles& roles, bool is_sharded, StatePart part,
                     const StoredArrays& stored) {
  if (is_sharded) {
    require<roles::Checkpointing>(roles.learner, "a sharded model").load_shards(part, stored);
  } else if (part == StatePart::optimizer_state) {
    roles.optimizer.load_optimizer_state(read_all(stored));
  } else if (part == StatePart::average) {
    roles.averaging.load_average(read_all(stored));
  } else {
    roles.learner.load_weights(read_all(stored));
  }
}

bool has_shards(const HeldArrays& arrays) {
  return std::ranges::any_of(arrays,
                             [](const auto& entry) { return entry.second.placement.has_value(); });
}

ArrayType whole_type_of(const HeldArray& array) {
  return array.placement ? ArrayType{array.type.dtype, array.placement->whole} : array.type;
}

Region region_of(const HeldArray& array) {
  return array.placement ? Region{array.placement->offsets, array.type.shape}
                         : Region::all_of(array.type.shape);
}

HeldArrays frozen_among(const HeldArrays& weights, const std::vector<ParameterInfo>& parameters) {
  HeldArrays frozen;
  for (const ParameterInfo& parameter : parameters) {
    for (const std::string& name : parameter.names) {
      if (const auto found = weights.find(name); !parameter.trainable && found != weights.end()) {
        frozen.insert(*found);
      }
    }
  }
  return frozen;
}

Digests quick_digests_of(const HeldArrays& arrays) {
  const std::vector<Array> contents = list_of(arrays, [](const auto& entry) {
    return entry.second.summarize ? entry.second.summarize() : entry.second.fetch();
  });
  std::vector<std::uint64_t> sums(contents.size());
  spread_over_cores(contents.size(),
                    sum_of(contents, [](const Array& array) { return array.bytes().size(); }),
                    [&](std::size_t index) { sums[index] = checksum(contents[index].bytes()); });
  Digests digests;
  for (const auto& [name, array] : arrays) {
    const std::uint64_t sum = sums[digests.size()];
    digests[name] = checksum(bytes_of(concat(array.type)), sum);
  }
  return digests;
}

}  // namespace stoker
