#include "cli/class_counts.h"

#include <chrono>

#include "base/numbers.h"
#include "data/outline.h"

namespace stoker::cli {
namespace {

/// False if the sample has no labels that are classes.
bool add_labels(const Sample& sample, bool has_names, ClassCounts& found) {
  const Field* field = sample.find("label");
  field = field == nullptr && has_names ? sample.find("labels") : field;
  const auto* labels = field == nullptr ? nullptr : std::get_if<Array>(&field->value);
  if (labels == nullptr || labels->shape().rank() > 1) {
    return false;
  }
  const bool are_shares = is_floating(labels->dtype());
  if (!has_names && (are_shares || labels->shape().rank() > 0)) {
    return false;
  }
  for (std::int64_t at = 0; at < labels->shape().element_count(); ++at) {
    const double value = number_at(*labels, at);
    if (!are_shares || value > 0) {
      ++found.counts[are_shares ? at : static_cast<std::int64_t>(value)];
    }
  }
  ++found.samples;
  return true;
}

}  // namespace

ClassCounts count_classes(const DataFlow& flow) {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(3);
  const bool has_names = !flow.classes().empty();
  ClassCounts found;
  Reader reader = with_images_deferred(flow).shuffle().skip_bad().read({.keep_encoded = true});
  for (std::optional<Sample> sample = reader.next();
       sample && add_labels(*sample, has_names, found); sample = reader.next()) {
    if (std::chrono::steady_clock::now() > deadline) {
      break;
    }
  }
  return found;
}

}  // namespace stoker::cli
