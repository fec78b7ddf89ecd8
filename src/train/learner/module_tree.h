#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "stoker/train/learner.h"

namespace stoker {

/// Whether the module `name` is `part` or lies in it.
bool lies_in(std::string_view name, std::string_view part);

/// A model's modules at one moment, with what lies above and below each.
class ModuleTree {
 public:
  using Test = std::function<bool(const ParameterInfo&)>;

  ModuleTree(std::vector<ModuleInfo> modules, std::vector<ParameterInfo> parameters);

  /// Parents come before their children.
  const std::vector<ModuleInfo>& modules() const { return modules_; }
  /// Null for a whole model.
  const ModuleInfo* parent_of(const ModuleInfo& module) const;

  /// Whether any parameter in a module passes the test. One without parameters, such as a norm
  /// layer that has only statistics, goes by the smallest part around it that has some.
  bool has_parameter(const ModuleInfo& module, const Test& test) const;
  bool is_trained(const ModuleInfo& module) const;
  /// Whether there is a parameter in the module itself or below it.
  bool holds_parameters(const ModuleInfo& module) const { return within_.contains(module.name); }

 private:
  std::vector<ModuleInfo> modules_;
  std::vector<ParameterInfo> parameters_;
  /// Indices into those two, by a module's name.
  std::map<std::string, std::size_t> places_;
  std::map<std::string, std::vector<std::size_t>> within_;
};

}  // namespace stoker
