#include "train/run_state.h"

#include <algorithm>

#include "base/text.h"
#include "data/plan.h"
#include "stoker/base/error.h"
#include "train/step_policy.h"

namespace stoker {
namespace {

constexpr std::size_t max_differences = 10;

std::map<std::string, std::string> all_facts(const Identity& identity) {
  std::map<std::string, std::string> facts = identity.facts;
  for (const auto& [name, values] : identity.hyperparameters) {
    std::vector<std::string> texts(values.size());
    std::ranges::transform(values, texts.begin(), format_exact);
    facts["the starting " + name] = join(texts, ", ");
  }
  return facts;
}

}  // namespace

std::string describe_data(const DataFlow& flow) {
  const Plan& plan = flow.plan();
  const std::string fingerprint = plan.source ? plan.source->fingerprint() : "";
  return plan.describe_size() + (fingerprint.empty() ? "" : " (" + fingerprint + ")");
}

Identity identify(const Learner& learner, const DataFlow& flow, const TrainerOptions& options) {
  // If the optimizer cannot be saved, this says so now and not at the first checkpoint.
  learner.optimizer_state();
  Identity identity{
      {{data_subject, describe_data(flow)},
       {flow_subject, flow.describe()},
       {"the step", describe_policy(learner, options)},
       {"steps_per_epoch", options.steps_per_epoch ? concat(*options.steps_per_epoch) : ""},
       {optimizer_subject, learner.optimizer_name()}},
      learner.hyperparameters()};
  for (const auto& [name, array] : learner.weights()) {
    identity.facts["the weight '" + name + "'"] = concat(array.type());
  }
  return identity;
}

std::vector<std::string> differences(const Identity& saved, const Identity& current) {
  std::map<std::string, std::pair<std::string, std::string>> both;
  for (const auto& [subject, fact] : all_facts(saved)) {
    both[subject].first = fact;
  }
  for (const auto& [subject, fact] : all_facts(current)) {
    both[subject].second = fact;
  }
  std::vector<std::string> found;
  for (const auto& [subject, facts] : both) {
    if (const auto& [was, is] = facts; was != is) {
      found.push_back(concat(subject, " was ", was.empty() ? "absent" : was, " and is now ",
                             is.empty() ? "absent" : is));
    }
  }
  if (found.size() > max_differences) {
    const std::size_t rest = found.size() - max_differences;
    found.resize(max_differences);
    found.push_back(concat("and ", rest, " more"));
  }
  return found;
}

}  // namespace stoker
