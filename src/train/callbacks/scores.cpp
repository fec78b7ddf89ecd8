#include "train/callbacks/scores.h"

#include <algorithm>
#include <set>
#include <utility>

#include "base/values/elements.h"
#include "group/exchange.h"

namespace stoker {
namespace {

// Bounds memory, for a sum can be as large as a confusion matrix of a thousand classes.
constexpr std::size_t max_unread_outputs = 8;

const Array* find_confusion(const Totals& totals) {
  const auto found = totals.find("confusion");
  if (found == totals.end() || found->second.shape().rank() == 0) {
    return nullptr;
  }
  const Shape& shape = found->second.shape();
  if (shape.rank() != 2 || shape[0] != shape[1]) {
    throw UsageError("the output 'confusion' must be a square matrix, not ", shape);
  }
  return &found->second;
}

/// Means over the classes that occur or were predicted, where a share of nothing is 0.
Metrics scores_of(const Array& confusion) {
  const std::size_t classes = confusion.shape()[0];
  const std::span<const double> counts = confusion.values<double>();
  std::vector<double> actual(classes);
  std::vector<double> predicted(classes);
  for (std::size_t cell = 0; cell < counts.size(); ++cell) {
    actual[cell / classes] += counts[cell];
    predicted[cell % classes] += counts[cell];
  }
  Tally tally;
  for (std::size_t index = 0; index < classes; ++index) {
    const double hits = counts[index * classes + index];
    const double both = actual[index] + predicted[index];
    const auto add = [&](const char* name, double whole) {
      tally.add(name, Reduction::mean, whole > 0 ? hits / whole : 0, both > 0 ? 1 : 0);
    };
    add("precision", predicted[index]);
    add("recall", actual[index]);
    add("f1", both / 2);
    add("iou", both - hits);
  }
  return tally.results();
}

}  // namespace

void Scorer::add(BatchOutputs batch) {
  std::erase_if(batch.outputs,
                [](const auto& entry) { return entry.second.reduction == Reduction::none; });
  unread_.push_back(std::move(batch));
  while (!unread_.empty() && (unread_.size() > max_unread_outputs || unread_.front().is_ready())) {
    read_oldest();
  }
}

void Scorer::read_oldest() {
  const BatchOutputs& batch = unread_.front();
  for (const auto& [name, output] : batch.outputs) {
    if (output.shape.rank() == 0) {
      scalars_.add(name, output.reduction, output.number(), batch.count_of(name));
    } else {
      add_array(name, converted<double>(output.fetch()));
    }
  }
  unread_.pop_front();
}

void Scorer::add_array(const std::string& name, const Array& array) {
  const auto [total, is_first] = arrays_.emplace(name, array);
  if (total->second.shape() != array.shape()) {
    throw UsageError("the sum '", name, "' is ", array.shape(), " for one batch, and ",
                     total->second.shape(), " for another");
  }
  if (!is_first) {
    const std::span<double> sums = total->second.values<double>();
    std::ranges::transform(sums, array.values<double>(), sums.begin(), std::plus());
  }
}

void Scorer::read_all() {
  while (!unread_.empty()) {
    read_oldest();
  }
}

Totals Scorer::totals(Group& group) {
  Json own_shapes = Json::object();
  for (const auto& [name, array] : arrays_) {
    own_shapes[name] = array.shape().extents();
  }
  // A rank that had no batch has no sums yet. Adding zeros also checks that all shapes agree.
  const std::vector<Json> shapes = gather_json(group, own_shapes);
  for (const Json& of_rank : std::set(shapes.begin(), shapes.end())) {
    for (const auto& [name, extents] : of_rank.items()) {
      const Array zeros({DType::float64, Shape(extents.get<std::vector<std::int64_t>>())});
      fill(zeros, 0);
      add_array(name, zeros);
    }
  }
  Totals totals = arrays_;
  for (const auto& [name, array] : totals) {
    group.all_reduce(array);
  }
  for (const auto& [name, value] : merged(group, scalars_).results()) {
    totals[name] = Array::scalar(value);
  }
  return totals;
}

Metrics metrics_of(const Totals& totals, const Finish& finish) {
  const Array* confusion = find_confusion(totals);
  Metrics metrics = confusion == nullptr ? Metrics() : scores_of(*confusion);
  for (const auto& [name, total] : totals) {
    if (total.shape().rank() == 0) {
      metrics[name] = total.item<double>();
    } else if (&total != confusion && !finish) {
      throw UsageError("the output '", name, "' is the sum of an array; to make metrics of it, ",
                       "give a function as 'finish'");
    }
  }
  for (const auto& [name, value] : finish ? finish(totals) : Metrics()) {
    metrics[name] = value;
  }
  return metrics;
}

std::optional<Confusion> confusion_in(const Totals& totals, std::vector<std::string> classes) {
  const Array* confusion = find_confusion(totals);
  if (confusion == nullptr) {
    return std::nullopt;
  }
  if (std::ssize(classes) != confusion->shape()[0]) {
    classes.clear();
  }
  return Confusion{std::move(classes), converted<std::int64_t>(*confusion)};
}

}  // namespace stoker
