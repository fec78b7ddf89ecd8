#include "train/learner/learner_roles.h"

#include "stoker/base/error.h"

namespace stoker {
namespace {

struct StandIn final : roles::OptimizerState,
                       roles::Tuning,
                       roles::WeightAveraging,
                       roles::ModuleModes,
                       roles::ForwardState,
                       roles::Inspection,
                       roles::ProcessSettings,
                       roles::ModelSettings {
  NamedArrays optimizer_state() const override { return {}; }
  void load_optimizer_state(const NamedArrays& state) override {
    if (!state.empty()) {
      throw_missing_role(OptimizerState::role_name, "a checkpoint with optimizer state");
    }
  }
  Hyperparameters hyperparameters() const override { return {}; }
  void set_hyperparameter(const std::string& name, const std::vector<double>& /*all*/) override {
    throw_missing_role(Tuning::role_name, "setting " + name);
  }
  void update_average(double /*decay*/) override {}
  void use_average(bool /*used*/) override {}
  NamedArrays average() const override { return {}; }
  void load_average(const NamedArrays& /*average*/) override {}
  std::vector<ModuleInfo> modules() const override { return {}; }
  void set_mode(const std::string& /*name*/, bool /*training*/) override {}
  std::string switches() const override { return {}; }
};

template <typename Role>
Role& role_or_stand_in(Learner& learner) {
  static StandIn stand_in;
  Role* role = learner.as<Role>();
  return role != nullptr ? *role : stand_in;
}

template <typename... Roles>
void require_if(bool is_used, Learner& learner, std::string_view user) {
  if (is_used) {
    (require<Roles>(learner, user), ...);
  }
}

}  // namespace

void throw_missing_role(std::string_view role_name, std::string_view user) {
  throw UsageError(
      user, " needs a Learner with the role ", role_name, ", and this one lacks it; ",
      "define the methods of that class in stoker/train/roles.h, and in C++ derive from it");
}

void check_roles(Learner& learner, const TrainerOptions& options) {
  using roles::GradientScaling;
  using roles::NormClipping;
  const bool reduces = options.group->size() > 1 && std::holds_alternative<AllReduce>(options.sync);
  require_if<roles::Distributed, GradientScaling>(reduces, learner, "distributed training");
  require_if<GradientScaling, NormClipping>(learner.precision() == Precision::float16, learner,
                                            "mixed precision in float16");
  require_if<GradientScaling>(options.accumulate > 1, learner, "gradient accumulation");
  require_if<GradientScaling>(!options.scale_gradients.empty(), learner, "scale_gradients");
  require_if<NormClipping>(options.clip_norm.has_value(), learner, "clip_norm");
  require_if<NormClipping>(options.non_finite == NonFinite::skip, learner, "non_finite 'skip'");
  require_if<roles::ValueClipping>(options.clip_value.has_value(), learner, "clip_value");
  require_if<roles::Freezing>(!options.freeze.empty(), learner, "freeze");
}

LearnerRoles::LearnerRoles(Learner& given)
    : learner(given),
      optimizer(role_or_stand_in<roles::OptimizerState>(given)),
      tuning(role_or_stand_in<roles::Tuning>(given)),
      averaging(role_or_stand_in<roles::WeightAveraging>(given)),
      modes(role_or_stand_in<roles::ModuleModes>(given)),
      forward_state(role_or_stand_in<roles::ForwardState>(given)),
      inspection(role_or_stand_in<roles::Inspection>(given)),
      process(role_or_stand_in<roles::ProcessSettings>(given)),
      model_settings(role_or_stand_in<roles::ModelSettings>(given)) {
  if (own_update != nullptr && !own_update->has_own_update()) {
    own_update = nullptr;
  }
}

void LearnerRoles::set_hyperparameters(const Hyperparameters& all) const {
  for (const auto& [name, values] : all) {
    tuning.set_hyperparameter(name, values);
  }
}

}  // namespace stoker
