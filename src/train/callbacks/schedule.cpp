#include <algorithm>
#include <cmath>
#include <utility>

#include "base/checks.h"
#include "base/encoding/json.h"
#include "base/encoding/text.h"
#include "stoker/train/schedules.h"
#include "train/learner/learner_roles.h"
#include "train/learner/values.h"

namespace stoker {

Schedule::Schedule(std::string value_name, Curve curve, const ScheduleOptions& options)
    : value_name_(std::move(value_name)), curve_(std::move(curve)) {
  if (options.plateau) {
    plateau_ = *options.plateau;
    watch_.emplace("Plateau", plateau_.metric, plateau_.mode, plateau_.min_change);
    check_finite("Plateau: the factor", plateau_.factor);
    check_positive("Plateau: the factor", plateau_.factor);
    check_at_least("Plateau: patience", plateau_.patience, 1);
  }
}

std::string Schedule::settings() const {
  if (!watch_) {
    return curve_.description;
  }
  return concat(curve_.description, ", times ", format_exact(plateau_.factor), " when the ",
                watch_->describe(), " is missed ", plateau_.patience, " times",
                plateau_.limit ? ", as far as " + format_exact(*plateau_.limit) : "");
}

void Schedule::before_run(Run& run) {
  if (value_name_ == "lr" && !run.values().contains("lr")) {
    require<roles::Tuning>(run.learner(), "a learning rate schedule");
  }
  with_place("Schedule", [&] { check_value_name(value_name_, run.values()); });
  if (watch_) {
    watch_->before_run(run);
  }
  if (run.progress().step == 0) {
    scale_ = 1;
  }
}

void Schedule::before_epoch(Run& run) {
  if (value_name_ == batch_size_name) {
    set(run);
  }
}

void Schedule::before_step(Run& run) {
  if (value_name_ != batch_size_name) {
    set(run);
  }
}

void Schedule::set(Run& run) const {
  const double plain = curve_.value(run.progress());
  double value = plain * scale_;
  if (!std::isfinite(value)) {
    throw TrainingError(name(), " gives ", value, " at step ", run.progress().step);
  }
  if (const std::optional<double> limit = plateau_.limit) {
    value = scale_ < 1 ? std::max(value, std::min(plain, *limit))
                       : std::min(value, std::max(plain, *limit));
  }
  run.set_value(value_name_, value_name_ == batch_size_name ? std::round(value) : value);
}

void Schedule::after_step(Run& run) {
  if (watch_ && watch_->after_step(run) == internal::Watch::Verdict::not_better) {
    scale_if_stuck(run, *watch_);
  }
}

void Schedule::after_epoch(Run& run) {
  if (watch_ && watch_->after_epoch(run) == internal::Watch::Verdict::not_better) {
    scale_if_stuck(run, *watch_);
  }
}

void Schedule::scale_if_stuck(Run& run, internal::Watch& watch) {
  if (watch.misses() >= plateau_.patience) {
    watch.forgive();
    scale_ *= plateau_.factor;
    run.announce(concat(watch.metric(), " has reached a plateau, so the schedule of ", value_name_,
                        " is now scaled by ", scale_, "."));
  }
}

std::string Schedule::state() const {
  return watch_ ? to_text({{"scale", scale_}, {"watch", watch_->state()}}) : "";
}

void Schedule::load_state(const std::string& state) {
  read_json(state, [&](const Json& json) {
    if (watch_) {
      scale_ = json.at("scale");
      watch_->load_state(json.at("watch"));
    }
  });
}

Variable::Variable(std::string value_name, double value, std::function<void(double)> on_change)
    : value_name_(std::move(value_name)),
      first_value_(value),
      value_(std::make_shared<double>(value)),
      on_change_(std::move(on_change)) {
  check_finite(value_name_, value);
}

void Variable::set(double value) {
  check_finite(value_name_, value);
  *value_ = value;
  if (on_change_) {
    on_change_(value);
  }
}

std::string Variable::settings() const { return "starting at " + format_exact(first_value_); }

std::string Variable::state() const { return to_text(*value_); }

void Variable::load_state(const std::string& state) {
  set(read_json(state, [](const Json& json) { return json.get<double>(); }));
}

}  // namespace stoker
