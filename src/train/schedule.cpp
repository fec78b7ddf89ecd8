#include <algorithm>
#include <cmath>
#include <numbers>
#include <utility>

#include "base/json.h"
#include "base/text.h"
#include "stoker/train/callbacks.h"

namespace stoker {

Curve cosine(double peak, const CosineOptions& options) {
  if (!std::isfinite(peak + options.final + options.warmup_epochs) || options.warmup_epochs < 0) {
    throw UsageError("cosine: the values must be finite, and warmup_epochs not negative");
  }
  return {
      concat("cosine(", format_exact(peak), ", warmup_epochs=", format_exact(options.warmup_epochs),
             ", final=", format_exact(options.final), ")"),
      [=](const Progress& progress) {
        const auto step = static_cast<double>(progress.steps_done());
        const double warmup =
            std::round(options.warmup_epochs * static_cast<double>(progress.steps_per_epoch));
        if (step < warmup) {
          return peak * (step + 1) / warmup;
        }
        const double length = std::max(static_cast<double>(progress.total_steps()) - warmup, 1.0);
        const double angle = std::numbers::pi * std::min((step - warmup) / length, 1.0);
        return options.final + (peak - options.final) * (1 + std::cos(angle)) / 2;
      }};
}

Schedule::Schedule(std::string hyperparameter, Curve curve)
    : hyperparameter_(std::move(hyperparameter)), curve_(std::move(curve)) {}

Schedule::Schedule(std::string hyperparameter, std::function<double(const Progress&)> function)
    : Schedule(std::move(hyperparameter), Curve{"a function", std::move(function)}) {}

void Schedule::before_run(Run& run) {
  const Hyperparameters all = run.learner().hyperparameters();
  if (!all.contains(hyperparameter_)) {
    throw UsageError("Schedule: the optimizer has no '", hyperparameter_, "'; it has ",
                     quoted_keys(all));
  }
  const std::vector<double>& values = all.at(hyperparameter_);
  if (run.progress().step > 0 && ratios_.size() == values.size()) {
    return;  // Resumed: the values have moved since, perhaps to zero.
  }
  ratios_.clear();
  for (const double value : values) {
    if (values[0] == 0 && value != 0) {
      throw UsageError("Schedule: the first parameter group's ", hyperparameter_,
                       " is 0, so the other groups have no ratio to it");
    }
    ratios_.push_back(values[0] == 0 ? 1 : value / values[0]);
  }
}

void Schedule::before_step(Run& run) {
  const double value = curve_.value(run.progress());
  if (!std::isfinite(value)) {
    throw TrainingError(name(), " gives ", value, " at step ", run.progress().step);
  }
  std::vector<double> values = ratios_;
  for (double& group_value : values) {
    group_value *= value;
  }
  run.learner().set_hyperparameter(hyperparameter_, values);
}

std::string Schedule::state() const { return to_text({{"ratios", ratios_}}); }

void Schedule::load_state(const std::string& state) {
  read_json(state, [&](const Json& json) { json.at("ratios").get_to(ratios_); });
}

}  // namespace stoker
