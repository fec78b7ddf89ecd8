#include <algorithm>
#include <utility>

#include "base/text.h"
#include "data/plan.h"
#include "data/source_views.h"
#include "stoker/base/error.h"
#include "stoker/train/callbacks.h"
#include "train/averages.h"

namespace stoker {
namespace {

// Fetching outputs makes a GPU wait, so it is done for many batches at once.
constexpr std::size_t batches_per_fetch = 64;
constexpr std::int64_t max_numbered_class = 1'000'000;

void check_flow(const DataFlow& flow) {
  if (!flow.plan().batched() || flow.plan().sharded) {
    throw UsageError("a flow to evaluate must be batched, and not sharded");
  }
  if (flow.size() == 0) {
    throw DataError("the flow to evaluate gives no batch from its ", flow.plan().source->size(),
                    " samples");
  }
}

}  // namespace

Metrics evaluate(Learner& learner, const DataFlow& flow) {
  check_flow(flow);
  Averages averages;
  std::vector<std::pair<StepOutputs, std::int64_t>> unread;
  const auto fetch = [&] {
    for (const auto& [outputs, samples] : std::exchange(unread, {})) {
      for (const auto& [name, read] : outputs) {
        averages.add(name, read(), samples);
      }
    }
  };
  for (const Batch& batch : flow.epoch(0)) {
    unread.emplace_back(learner.evaluate(batch), batch.count());
    if (unread.size() == batches_per_fetch) {
      fetch();
    }
  }
  fetch();
  return averages.means();
}

DataFlow with_classes_of(const DataFlow& flow, const DataFlow& training) {
  std::vector<std::string> classes = training.classes();
  const std::vector<std::string> own = flow.classes();
  if (classes.empty() && !own.empty()) {
    // Bare labels can still be matched to classes that are named by numbers.
    const std::optional<std::vector<std::int64_t>> numbers = as_numbers(own);
    if (!numbers || std::ranges::max(*numbers) > max_numbered_class) {
      throw DataError("the training labels are bare numbers, so the classes ", quoted_list(own),
                      " cannot be matched to them; give the training data class names");
    }
    classes.resize(std::ranges::max(*numbers) + 1);
    for (std::size_t label = 0; label < classes.size(); ++label) {
      classes[label] = std::to_string(label);
    }
    for (std::size_t index = 0; index < own.size(); ++index) {
      classes[(*numbers)[index]] = own[index];  // It may be spelled "007".
    }
  }
  return classes.empty() ? flow : flow.with_classes(classes);
}

Validate::Validate(DataFlow flow, ValidateOptions options)
    : flow_(std::move(flow)), options_(std::move(options)) {
  with_place("Validate", [&] { check_flow(flow_); });
}

void Validate::before_run(Run& run) {
  with_place("Validate", [&] {
    flow_ = with_classes_of(flow_, run.flow());
    // A flow that cannot give its first batch should fail now, and not after an epoch.
    flow_.epoch(0).begin();
  });
}

void Validate::after_epoch(Run& run) {
  for (const auto& [name, value] : evaluate(run.learner(), flow_)) {
    run.log(options_.prefix + "/" + name, value);
  }
}

}  // namespace stoker
