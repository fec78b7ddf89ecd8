#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "train/learner/learner_roles.h"

namespace stoker {

class ModuleTree;

/// Decides what is frozen, and which modules are in training mode.
///
/// The model's own train() is called where a plain loop would: at the start and before each epoch.
/// What someone has singled out for evaluation mode is then put back in it. That is a layer or a
/// frozen part whose parent is in training mode, and any mode that is set during the run.
class Modes {
 public:
  explicit Modes(const LearnerRoles& roles) : roles_(roles) {}

  /// Around a fit. In between, the parameters that fit these patterns are frozen, and with them
  /// their norm layers' statistics.
  void start(const std::vector<std::string>& freeze);
  void finish();

  void start_epoch();
  /// After the hooks that precede a step: modules that are no longer frozen begin to train.
  void before_step();
  /// Throws UsageError if the step has undone what `freeze` does to norm layers.
  void check_step() const;
  /// After any other hooks. A whole model that they have left in evaluation mode, as after drawing
  /// samples, gets its modes back.
  void after_hooks();

  /// The modes, and which parameters are frozen. `restore` passes over other entries.
  Settings settings() const;
  void restore(const Settings& settings);

 private:
  /// Why a module is in evaluation mode, if that is not simply the user's wish.
  enum class Reason : std::uint8_t { none, frozen, freeze_option, own_method };
  using ByName = std::map<std::string, bool>;

  ModuleTree read() const;
  Reason reason_of(const std::string& name) const;
  void freeze_parameters(const std::vector<std::string>& patterns);
  void freeze_statistics(const std::vector<std::string>& patterns);
  void wake(const std::string& name);
  void renew();
  void call_train(const std::string& name, ByName wanted);
  void apply(const ByName& wanted);
  void follow_changes();
  void remember();
  void set_trainable(const std::vector<std::string>& names, bool trainable) const;

  LearnerRoles roles_;
  bool has_started_ = false;
  std::vector<std::string> frozen_;
  std::map<std::string, Reason> reasons_;
  /// As they were when they were last looked at.
  std::vector<ModuleInfo> modules_;
  std::string switches_;
};

}  // namespace stoker
