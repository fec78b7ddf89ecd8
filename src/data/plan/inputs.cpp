#include "data/plan/inputs.h"

#include <functional>

#include "base/encoding/checksum.h"
#include "base/encoding/text.h"
#include "base/lists.h"

namespace stoker {
namespace {

std::string list_inputs(const Plan& plan,
                        const std::function<std::string(const StreamInput&)>& describe) {
  return plan.compares_inputs && !plan.inputs.empty()
             ? " from " + join(list_of(plan.inputs, describe), " and ")
             : "";
}

}  // namespace

std::vector<StreamInput> inputs_of(const Plan& plan) {
  if (plan.inputs.empty() && (plan.source || plan.source_size())) {
    return {{plan.describe_size(), plan.source}};
  }
  return plan.inputs;
}

std::string describe_input_sizes(const Plan& plan) {
  return list_inputs(plan, [](const StreamInput& input) { return input.size; });
}

std::string describe_inputs(const DataFlow& flow) {
  return list_inputs(Plan::of(flow), [](const StreamInput& input) {
    const std::string fingerprint = input.source ? input.source->fingerprint() : "";
    return input.size + (fingerprint.empty() ? "" : " (" + fingerprint + ")");
  });
}

std::optional<std::string> contents_hash_of(const DataFlow& flow) {
  const Plan& plan = Plan::of(flow);
  if (plan.source) {
    return plan.source->contents_hash();
  }
  if (plan.inputs.empty()) {
    return std::nullopt;
  }
  Hasher hasher;
  for (const StreamInput& input : plan.inputs) {
    hasher.add(input.size);
    if (input.source) {
      // `describe_inputs` has it otherwise, and it may take a pass over the data.
      hasher.add(plan.compares_inputs ? std::string() : input.source->fingerprint());
      hasher.add(input.source->contents_hash());
    }
  }
  return hasher.hex();
}

}  // namespace stoker
