#include "train/callbacks/inspect.h"

#include <utility>

#include "base/lists.h"
#include "report/files/entries.h"
#include "stoker/train/callbacks.h"
#include "train/learner/learner_roles.h"

namespace stoker {
namespace {

constexpr double seconds_between_looks = 300;
constexpr std::int64_t max_elements = 100'000'000;

std::vector<Layer> layers_of(Learner& learner, const Batch* batch) {
  std::vector<Layer> all = LearnerRoles(learner).inspection.layers(batch);
  if (!all.empty()) {
    return all;
  }
  std::map<std::string, Layer> by_name;
  for (const auto& [name, array] : learner.weights()) {
    const std::size_t dot = name.rfind('.');
    const std::string owner = dot == std::string::npos ? "" : name.substr(0, dot);
    by_name[owner].name = owner;
    by_name[owner].weights[name.substr(dot + 1)] = array;
  }
  return list_of(by_name, [](const auto& entry) { return entry.second; });
}

}  // namespace

void LightInspection::before_run(Run& run) {
  std::int64_t elements = 0;
  for (const ParameterInfo& parameter : LearnerRoles(run.learner()).inspection.parameters()) {
    elements += parameter.shape.element_count();
  }
  is_wanted_ = elements <= max_elements && run.group().rank() == 0;
  next_seconds_ = 0;
}

void LightInspection::after_backward(Run& run) {
  const Progress& progress = run.progress();
  if (is_wanted_ &&
      (progress.finished() || (progress.epoch_done && progress.seconds >= next_seconds_))) {
    run.show_network(layers_of(run.learner(), nullptr));
    next_seconds_ = progress.seconds + seconds_between_looks;
  }
}

Inspect::Inspect(const Intervals& intervals) : trigger_(intervals) {}

void Inspect::before_step(Run& run) {
  Progress next = run.progress();
  ++next.step;
  next.epoch_done = ++next.step_in_epoch == next.steps_per_epoch;
  is_due_ = trigger_.is_due(next);
  // Where the last step cannot be foreseen, the activations are those of the epoch's first.
  const bool may_end_unforeseen = next.steps_per_epoch == 0 || next.minutes > 0;
  if ((is_due_ || (may_end_unforeseen && next.step_in_epoch == 1)) && run.group().rank() == 0) {
    LearnerRoles(run.learner()).inspection.note_activations();
    has_activations_ = true;
  }
}

void Inspect::after_backward(Run& run) {
  const Progress& progress = run.progress();
  const bool has_ended = progress.epoch_done || progress.finished();
  if (!(is_due_ || (has_ended && trigger_.is_due(progress))) || run.group().rank() > 0) {
    return;
  }
  const bool with_activations = std::exchange(has_activations_, false) && run.batch().count() > 0;
  const std::vector<Layer> layers =
      layers_of(run.learner(), with_activations ? &run.batch() : nullptr);
  run.show_network(layers);
  for (const Layer& layer : layers) {
    const auto log_all = [&](const std::string& role, const NamedArrays& arrays) {
      for (const auto& [name, array] : arrays) {
        run.log_histogram(reporting::tag_of(layer, role, name), array);
      }
    };
    log_all("weights", layer.weights);
    log_all("gradients", layer.gradients);
    if (layer.activation) {
      log_all("activations", {{"", *layer.activation}});
    }
  }
}

}  // namespace stoker
