#include "train/tally.h"

#include <algorithm>
#include <cmath>

#include "stoker/base/error.h"

namespace stoker {

double BatchOutputs::count_of(const std::string& name) const {
  const StepOutput& output = outputs.at(name);
  const double count = output.count ? output.count() : static_cast<double>(samples);
  if (!std::isfinite(count) || count < 0) {
    throw UsageError("the output '", name, "' is a mean with the weight ", count);
  }
  return count;
}

bool BatchOutputs::is_ready() const {
  return std::ranges::all_of(
      outputs, [](const auto& entry) { return !entry.second.is_ready || entry.second.is_ready(); });
}

void Tally::add(const std::string& name, Reduction reduction, double value, double count) {
  Entry& entry = entries[name];
  entry.is_mean = reduction == Reduction::mean;
  if (!entry.is_mean) {
    entry.sum += value;
  } else if (count > 0) {  // The mean of nothing is often NaN.
    entry.sum += value * count;
    entry.count += count;
  }
}

Metrics Tally::results() const {
  Metrics results;
  for (const auto& [name, entry] : entries) {
    if (!entry.is_mean || entry.count > 0) {
      results[name] = entry.is_mean ? entry.sum / entry.count : entry.sum;
    }
  }
  return results;
}

}  // namespace stoker
