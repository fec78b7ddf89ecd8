#include "train/learner/values.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/encoding/text.h"
#include "data/outline.h"
#include "stoker/base/error.h"

namespace stoker {
namespace {

double highest(const std::vector<double>& groups) {
  return std::ranges::max(groups, {}, [](double value) { return std::abs(value); });
}

double highest(const Hyperparameters& all) {
  std::vector<double> values = {0};
  for (const auto& [name, groups] : all) {
    values.insert(values.end(), groups.begin(), groups.end());
  }
  return highest(values);
}

/// Adds the ratios of groups that are new. Those that are known stand: the values have moved since,
/// perhaps to zero.
void extend_ratios(Hyperparameters& ratios, const Hyperparameters& values) {
  Hyperparameters known;
  bool has_new = false;
  for (const auto& [name, groups] : values) {
    const std::size_t count = std::min(ratios[name].size(), groups.size());
    known[name].assign(groups.begin(), groups.begin() + static_cast<std::ptrdiff_t>(count));
    has_new |= count < groups.size();
  }
  if (!has_new) {
    return;
  }
  const double unit = highest(known) != 0 ? highest(known) / highest(ratios) : highest(values);
  for (const auto& [name, groups] : values) {
    for (std::size_t group = known[name].size(); group < groups.size(); ++group) {
      ratios[name].push_back(unit == 0 ? 1 : groups[group] / unit);
    }
  }
  const double top = highest(ratios);
  for (auto& [name, groups] : ratios) {
    std::ranges::transform(groups, groups.begin(), [&](double ratio) { return ratio / top; });
  }
}

}  // namespace

bool stands_for(const std::string& name, const std::string& hyperparameter) {
  return hyperparameter == name || hyperparameter.ends_with("/" + name);
}

void check_value_name(const std::string& name, const std::map<std::string, double>& values) {
  for (const auto& [known, value] : values) {
    if (stands_for(name, known)) {
      return;
    }
  }
  throw UsageError("the run has no value '", name, "'; it has ", quoted_keys(values));
}

void check_finite(const std::string& name, double value) {
  if (!std::isfinite(value)) {
    throw UsageError(name, " must be finite, not ", value);
  }
}

Values::Values(roles::Tuning& tuning, std::vector<Variable*> variables, const DataFlow& flow,
               LoopState& state)
    : tuning_(tuning), variables_(std::move(variables)), flow_(flow), state_(state) {
  const Hyperparameters taken = variables_.empty() ? Hyperparameters() : tuning.hyperparameters();
  for (const Variable* variable : variables_) {
    if (taken.contains(variable->value_name()) || variable->value_name() == batch_size_name) {
      throw UsageError("Variable: the run has a value '", variable->value_name(), "' already");
    }
  }
}

std::map<std::string, double> Values::all() const {
  std::map<std::string, double> values;
  for (const auto& [name, groups] : tuning_.hyperparameters()) {
    // Setting a value to itself must change nothing, and release 0.1 saved ratios above 1.
    const auto ratios = state_.ratios.find(name);
    values[name] = highest(groups) / (ratios == state_.ratios.end() ? 1 : highest(ratios->second));
  }
  for (const Variable* variable : variables_) {
    values[variable->value_name()] = variable->value();
  }
  const std::int64_t size = state_.next_batch_size;
  values.emplace(batch_size_name,
                 static_cast<double>(size > 0 ? size : outline_of(flow_).batching.batch_size));
  return values;
}

Metrics Values::to_log() const {
  Metrics values;
  for (const auto& [name, groups] : tuning_.hyperparameters()) {
    bool is_wanted = stands_for("lr", name);
    for (const auto& [set_name, ratios] : state_.ratios) {
      is_wanted = is_wanted || stands_for(set_name, name);
    }
    if (!is_wanted) {
      continue;
    }
    values[name] = highest(groups);
    if (std::ranges::count(groups, groups[0]) < std::ssize(groups)) {
      for (std::size_t group = 0; group < groups.size(); ++group) {
        values[concat(name, "/group", group)] = groups[group];
      }
    }
  }
  for (const Variable* variable : variables_) {
    values[variable->value_name()] = variable->value();
  }
  if (state_.batch_size > 0) {
    values.emplace(batch_size_name, static_cast<double>(state_.batch_size));
  }
  return values;
}

void Values::set(const std::string& name, double value) {
  check_finite(name, value);
  for (Variable* variable : variables_) {
    if (variable->value_name() == name) {
      variable->set(value);
      return;
    }
  }
  if (name == batch_size_name) {
    set_batch_size(value);
  } else {
    set_hyperparameters(name, value);
  }
}

void Values::set_batch_size(double size) {
  constexpr double max_size = 1 << 30;
  if (size < 1 || size > max_size || size != std::floor(size)) {
    throw UsageError("batch_size must be a whole number from 1 to 2^30, not ", size);
  }
  if (!can_change_batch_size(flow_)) {
    throw UsageError("batch_size cannot change for buckets, for a shuffle with lanes, or for ",
                     "batches that come ready-made");
  }
  state_.next_batch_size = static_cast<std::int64_t>(size);
}

void Values::set_hyperparameters(const std::string& name, double value) {
  if (value < 0 && stands_for("lr", name)) {
    throw UsageError(name, ": the learning rate must be at least 0, not ", value);
  }
  Hyperparameters targets = tuning_.hyperparameters();
  std::erase_if(targets, [&](const auto& entry) { return !stands_for(name, entry.first); });
  if (targets.empty()) {
    check_value_name(name, all());
  }
  Hyperparameters& ratios = state_.ratios[name];
  extend_ratios(ratios, targets);
  for (auto& [target, groups] : targets) {
    for (std::size_t group = 0; group < groups.size(); ++group) {
      groups[group] = value * ratios[target][group];
    }
    tuning_.set_hyperparameter(target, groups);
  }
}

}  // namespace stoker
