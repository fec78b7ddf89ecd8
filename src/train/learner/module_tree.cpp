#include "train/learner/module_tree.h"

#include <algorithm>
#include <utility>

namespace stoker {
namespace {

std::string enclosing(const std::string& name) {
  const std::size_t dot = name.rfind('.');
  return name.substr(0, dot == std::string::npos ? 0 : dot);
}

}  // namespace

bool lies_in(std::string_view name, std::string_view part) {
  return part.empty() ||
         (name.starts_with(part) && (name.size() == part.size() || name[part.size()] == '.'));
}

ModuleTree::ModuleTree(std::vector<ModuleInfo> modules, std::vector<ParameterInfo> parameters)
    : modules_(std::move(modules)), parameters_(std::move(parameters)) {
  for (std::size_t index = 0; index < modules_.size(); ++index) {
    places_[modules_[index].name] = index;
  }
  for (std::size_t index = 0; index < parameters_.size(); ++index) {
    for (std::string name : parameters_[index].names) {
      while (!name.empty()) {
        name = enclosing(name);
        within_[name].push_back(index);
      }
    }
  }
}

const ModuleInfo* ModuleTree::parent_of(const ModuleInfo& module) const {
  const auto place = module.name.empty() ? places_.end() : places_.find(enclosing(module.name));
  return place == places_.end() ? nullptr : &modules_[place->second];
}

bool ModuleTree::has_parameter(const ModuleInfo& module, const Test& test) const {
  const ModuleInfo* owner = &module;
  while (owner != nullptr && !holds_parameters(*owner)) {
    owner = parent_of(*owner);
  }
  return owner != nullptr && std::ranges::any_of(within_.at(owner->name), [&](std::size_t index) {
           return test(parameters_[index]);
         });
}

bool ModuleTree::is_trained(const ModuleInfo& module) const {
  return has_parameter(module, &ParameterInfo::trainable);
}

}  // namespace stoker
