#include "stoker/train/watch.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/encoding/json.h"
#include "base/encoding/text.h"
#include "stoker/base/warning.h"

namespace stoker::internal {

Watch::Watch(std::string owner, std::string metric, std::optional<Mode> mode, double min_change)
    : owner_(std::move(owner)),
      metric_(std::move(metric)),
      mode_(mode.value_or(Mode::min)),
      min_change_(min_change) {
  if (!mode && metric_.find("loss") == std::string::npos) {
    throw UsageError(owner_, ": set the mode, to say whether the min or the max of '", metric_,
                     "' is best");
  }
  if (!(min_change >= 0)) {
    throw UsageError(owner_, ": min_change must be at least 0, not ", min_change);
  }
}

void Watch::before_run(const Run& run) {
  if (run.progress().step == 0) {  // It may have served another run.
    forget();
  }
}

void Watch::forget() {
  best_.reset();
  best_step_ = misses_ = 0;
}

Watch::Verdict Watch::look(const Run& run, bool ends_epoch) {
  const auto found = run.logged().find(metric_);
  if (found == run.logged().end()) {
    if (!best_ && misses_ == 0) {
      check_name(run, ends_epoch);
    }
    return Verdict::not_logged;
  }
  const double value = found->second;
  const double sign = mode_ == Mode::min ? -1 : 1;
  if (!std::isfinite(value) || (best_ && sign * (value - *best_) <= min_change_)) {
    ++misses_;
    return Verdict::not_better;
  }
  best_ = value;
  best_step_ = run.progress().step;
  misses_ = 0;
  return Verdict::better;
}

void Watch::check_name(const Run& run, bool ends_epoch) const {
  const std::string group = metric_.substr(0, metric_.find('/') + 1);
  const auto is_in_group = [&](const auto& entry) { return entry.first.starts_with(group); };
  const bool is_its_turn =
      ends_epoch || (!group.empty() && std::ranges::any_of(run.logged(), is_in_group));
  if (is_its_turn && run.has_measured()) {
    throw UsageError(owner_, ": nothing is logged as '", metric_, "'; there are ",
                     quoted_keys(run.logged()));
  }
  if (run.progress().finished() && ends_epoch == run.progress().epoch_done) {
    warn(concat(owner_, ": nothing was ever logged as '", metric_, "'"));
  }
}

std::string Watch::describe() const {
  return concat(mode_ == Mode::min ? "min" : "max", " of ", metric_,
                min_change_ > 0 ? " by more than " + format_exact(min_change_) : "");
}

std::string Watch::state() const {
  return to_text(
      {{"best", best_ ? Json(*best_) : Json()}, {"step", best_step_}, {"misses", misses_}});
}

void Watch::load_state(const std::string& state) {
  read_json(state, [&](const Json& json) {
    best_ = json.at("best").is_null() ? std::nullopt : std::optional(json.at("best").get<double>());
    best_step_ = json.at("step");
    misses_ = json.at("misses");
  });
}

}  // namespace stoker::internal
