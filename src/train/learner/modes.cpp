#include "train/learner/modes.h"

#include <algorithm>
#include <array>
#include <functional>
#include <utility>

#include "base/encoding/text.h"
#include "stoker/base/error.h"
#include "train/learner/module_tree.h"
#include "train/learner/patterns.h"

namespace stoker {
namespace {

constexpr std::string_view training_text = "training";
/// In the order of the reasons.
constexpr std::array<std::string_view, 4> evaluation_texts = {
    "evaluation", "evaluation while frozen", "evaluation by freeze", "evaluation by its train()"};
constexpr std::string_view frozen_text = "frozen";

std::string mode_subject(const ModuleInfo& module) {
  return module.name.empty() ? "the model's mode" : "the mode of '" + module.name + "'";
}

std::string parameter_subject(const ParameterInfo& parameter) {
  return "the parameter '" + parameter.names.at(0) + "'";
}

bool takes_gradients(const ParameterInfo& parameter) {
  return parameter.requires_gradient.value_or(parameter.trainable);
}

bool keeps_statistics(const ModuleInfo& module) { return module.is_layer && module.has_buffers; }

std::map<std::string, bool> modes_in(const std::vector<ModuleInfo>& modules,
                                     std::string_view part) {
  std::map<std::string, bool> modes;
  for (const ModuleInfo& module : modules) {
    if (lies_in(module.name, part)) {
      modes[module.name] = module.training;
    }
  }
  return modes;
}

}  // namespace

ModuleTree Modes::read() const { return {roles_.modes.modules(), roles_.inspection.parameters()}; }

Modes::Reason Modes::reason_of(const std::string& name) const {
  const auto found = reasons_.find(name);
  return found == reasons_.end() ? Reason::none : found->second;
}

void Modes::start(const std::vector<std::string>& freeze) {
  freeze_parameters(freeze);
  const ModuleTree tree = read();
  for (const ModuleInfo& model : tree.modules()) {
    if (tree.parent_of(model) != nullptr) {
      continue;
    }
    if (!model.training && !tree.is_trained(model)) {  // Such as a teacher.
      reasons_[model.name] = Reason::frozen;
    } else if (!model.training || !has_started_) {  // What an earlier fit has set, stands.
      wake(model.name);
    }
  }
  has_started_ = true;
  freeze_statistics(freeze);
  follow_changes();
}

void Modes::finish() {
  if (!frozen_.empty()) {
    set_trainable(std::exchange(frozen_, {}), true);
  }
  // A layer that was left in evaluation mode by itself would pass for the user's wish next time.
  const ModuleTree tree(roles_.modes.modules(), {});
  ByName wanted;
  for (const ModuleInfo& module : tree.modules()) {
    const Reason reason = module.is_layer ? reason_of(module.name) : Reason::none;
    const ModuleInfo* parent = tree.parent_of(module);
    if (parent == nullptr || (reason != Reason::freeze_option && reason != Reason::frozen)) {
      continue;
    }
    reasons_.erase(module.name);
    if (parent->training && reason == Reason::freeze_option) {
      wanted[module.name] = true;
    } else if (parent->training) {
      wanted[parent->name] = false;
      reasons_[parent->name] = Reason::frozen;
    }
  }
  apply(wanted);
}

void Modes::freeze_parameters(const std::vector<std::string>& patterns) {
  if (patterns.empty()) {
    return;
  }
  const std::vector<ParameterInfo> all = roles_.inspection.parameters();
  std::vector<ParameterInfo> rest = all;
  std::vector<std::string> names;
  for (const std::string& pattern : patterns) {
    std::ranges::copy(take_fitting("freeze", pattern, all, rest), std::back_inserter(names));
  }
  if (std::ranges::none_of(rest, &ParameterInfo::trainable)) {
    throw UsageError("freeze leaves no parameter to train: all match ", quoted_list(patterns));
  }
  if (!names.empty()) {
    set_trainable(names, false);
    frozen_ = std::move(names);
  }
}

void Modes::freeze_statistics(const std::vector<std::string>& patterns) {
  const auto is_chosen = [&](const ParameterInfo& parameter) {
    return std::ranges::any_of(patterns, [&](const auto& one) { return fits(one, parameter); });
  };
  const ModuleTree tree = patterns.empty() ? ModuleTree({}, {}) : read();
  for (const ModuleInfo& module : tree.modules()) {
    const ModuleInfo* parent = tree.parent_of(module);
    const bool is_singled_out = !module.training && (parent == nullptr || parent->training) &&
                                reason_of(module.name) != Reason::frozen;
    if (keeps_statistics(module) && !is_singled_out && tree.has_parameter(module, is_chosen) &&
        !tree.has_parameter(module, std::not_fn(is_chosen))) {
      reasons_[module.name] = Reason::freeze_option;
    }
  }
}

// In a part that is in evaluation mode as a whole, as a pretrained model arrives, nobody has
// singled anything out. Its dropout comes on everywhere, as in a plain loop, but frozen statistics
// stay.
void Modes::wake(const std::string& name) {
  const ModuleTree tree = read();
  ByName wanted;
  for (const ModuleInfo& module : tree.modules()) {
    if (module.training || module.name == name || !lies_in(module.name, name) ||
        wanted.contains(module.name)) {
      continue;
    }
    const bool is_singled_out = tree.parent_of(module)->training;
    if (is_singled_out && (module.is_layer || !tree.holds_parameters(module))) {
      wanted.merge(modes_in(tree.modules(), module.name));
    } else if ((is_singled_out || keeps_statistics(module)) && !tree.is_trained(module)) {
      wanted.merge(modes_in(tree.modules(), module.name));
      reasons_.emplace(module.name, Reason::frozen);
    }
  }
  reasons_.erase(name);
  call_train(name, std::move(wanted));
}

void Modes::renew() {
  const ModuleTree tree(roles_.modes.modules(), {});
  for (const ModuleInfo& model : tree.modules()) {
    if (tree.parent_of(model) == nullptr && model.training) {
      call_train(model.name, modes_in(tree.modules(), model.name));
    }
  }
}

// What an override of train() decides prevails over `wanted`, also when it changes its mind.
void Modes::call_train(const std::string& name, ByName wanted) {
  roles_.modes.set_mode(name, true);
  for (const auto& [module, training] : modes_in(roles_.modes.modules(), name)) {
    if (!training) {
      reasons_.emplace(module, Reason::own_method);
      wanted.erase(module);
    } else if (reason_of(module) == Reason::own_method) {
      reasons_.erase(module);
      wanted.erase(module);
    }
  }
  apply(wanted);
}

void Modes::apply(const ByName& wanted) {
  std::vector<ModuleInfo> modules =
      wanted.empty() ? std::vector<ModuleInfo>() : roles_.modes.modules();
  for (std::size_t index = 0; index < modules.size(); ++index) {
    const ModuleInfo module = modules[index];
    const auto mode = wanted.find(module.name);
    if (mode != wanted.end() && mode->second != module.training) {
      roles_.modes.set_mode(module.name, mode->second);
      if (index + 1 < modules.size() && lies_in(modules[index + 1].name, module.name)) {
        modules = roles_.modes.modules();  // Its children have changed with it.
      }
    }
  }
}

void Modes::follow_changes() {
  // A parameter that has just joined an optimizer has old gradients piled up.
  roles_.learner.discard();
  const ModuleTree tree = read();
  ByName held;
  bool has_woken = false;
  for (const ModuleInfo& module : tree.modules()) {
    const Reason reason = reason_of(module.name);
    if (reason == Reason::freeze_option && !tree.is_trained(module)) {
      held[module.name] = false;  // Even after a callback's model.train().
    } else if (reason != Reason::none && module.training) {
      reasons_.erase(module.name);
    } else if (reason != Reason::none && reason != Reason::own_method && tree.is_trained(module)) {
      wake(module.name);
      has_woken = true;
    }
  }
  if (has_woken) {
    renew();  // An override further up may have its own view of what has woken.
  }
  apply(held);
  remember();
}

void Modes::remember() {
  modules_ = roles_.modes.modules();
  switches_ = roles_.modes.switches();
}

void Modes::set_trainable(const std::vector<std::string>& names, bool trainable) const {
  require<roles::Freezing>(roles_.learner, "a frozen parameter").set_trainable(names, trainable);
}

void Modes::start_epoch() {
  before_step();
  renew();
  before_step();
}

void Modes::before_step() {
  if (roles_.modes.switches() != switches_) {
    follow_changes();
  }
}

void Modes::check_step() const {
  for (const ModuleInfo& module : roles_.modes.modules()) {
    if (module.training && reason_of(module.name) == Reason::freeze_option) {
      throw UsageError("freeze cannot keep the statistics of '", module.name,
                       "', since the step has put it in training mode; call train() there only ",
                       "if the model is in evaluation mode");
    }
  }
}

void Modes::after_hooks() {
  if (roles_.modes.switches() == switches_) {
    return;
  }
  const ModuleTree before(modules_, {});
  const ByName now = modes_in(roles_.modes.modules(), "");
  for (const ModuleInfo& model : before.modules()) {
    if (before.parent_of(model) == nullptr && model.training && !now.at(model.name)) {
      apply(modes_in(modules_, model.name));
    }
  }
  follow_changes();
}

Settings Modes::settings() const {
  Settings settings;
  for (const ModuleInfo& module : roles_.modes.modules()) {
    const auto reason = static_cast<std::size_t>(reason_of(module.name));
    settings[mode_subject(module)] = module.training ? training_text : evaluation_texts.at(reason);
  }
  for (const ParameterInfo& parameter : roles_.inspection.parameters()) {
    settings[parameter_subject(parameter)] = takes_gradients(parameter) ? "trainable" : frozen_text;
  }
  return settings;
}

void Modes::restore(const Settings& settings) {
  ByName wanted;
  for (const ModuleInfo& module : roles_.modes.modules()) {
    if (const auto text = settings.find(mode_subject(module)); text != settings.end()) {
      const auto* found = std::ranges::find(evaluation_texts, text->second);
      wanted[module.name] = found == evaluation_texts.end();
      reasons_.erase(module.name);
      if (found != evaluation_texts.end() && found != evaluation_texts.begin()) {
        reasons_[module.name] = static_cast<Reason>(found - evaluation_texts.begin());
      }
    }
  }
  apply(wanted);
  // After the modes, since an override of train() may freeze parameters.
  std::map<bool, std::vector<std::string>> changes;
  for (const ParameterInfo& parameter : roles_.inspection.parameters()) {
    const auto text = settings.find(parameter_subject(parameter));
    if (text != settings.end() && (text->second != frozen_text) != takes_gradients(parameter)) {
      changes[text->second != frozen_text].push_back(parameter.names[0]);
    }
  }
  for (const auto& [trainable, names] : changes) {
    set_trainable(names, trainable);
  }
  remember();
}

}  // namespace stoker
