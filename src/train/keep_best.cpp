#include <cmath>
#include <utility>

#include "base/file.h"
#include "base/json.h"
#include "base/text.h"
#include "stoker/train/callbacks.h"

namespace stoker {

KeepBest::KeepBest(std::string metric, const KeepBestOptions& options)
    : metric_(std::move(metric)), mode_(options.mode.value_or(Mode::min)) {
  if (!options.mode && metric_.find("loss") == std::string::npos) {
    throw UsageError("KeepBest: set the mode, to say whether the min or the max of '", metric_,
                     "' is best");
  }
}

std::string KeepBest::settings() const {
  return concat(mode_ == Mode::min ? "min" : "max", " of ", metric_);
}

void KeepBest::before_run(Run& run) {
  if (run.folder().empty()) {
    throw UsageError("KeepBest needs a run folder to save in");
  }
  if (run.progress().step == 0) {
    best_.reset();  // It may have served another run.
  }
}

void KeepBest::after_epoch(Run& run) {
  const auto found = run.logged().find(metric_);
  if (found == run.logged().end()) {
    throw UsageError("KeepBest: nothing is logged as '", metric_, "'; there are ",
                     quoted_keys(run.logged()));
  }
  const double value = found->second;
  if (!std::isfinite(value) ||
      (best_ && (mode_ == Mode::min ? value >= *best_ : value <= *best_))) {
    return;
  }
  const fs::path path = best_weights(run.folder());
  create_folder(path.parent_path());
  save_safetensors(path, {run.learner().weights(),
                          {{"format", "pt"},
                           {"step", std::to_string(run.progress().step)},
                           {"epoch", std::to_string(run.progress().epoch)},
                           {"metric", metric_},
                           {"value", format_exact(value)}}});
  best_ = value;
}

std::string KeepBest::state() const { return best_ ? to_text({{"best", *best_}}) : ""; }

void KeepBest::load_state(const std::string& state) {
  best_ = read_json(state, [](const Json& json) { return json.at("best").get<double>(); });
}

}  // namespace stoker
