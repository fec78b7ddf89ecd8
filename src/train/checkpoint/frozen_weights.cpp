#include "train/checkpoint/frozen_weights.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/lists.h"
#include "base/numbers.h"
#include "base/values/elements.h"

namespace stoker {
namespace {

constexpr std::int64_t max_sampled_values = 1 << 20;
// Far fewer would all look alike.
constexpr std::int64_t min_telling_values = 256;
// Chance gets this far once in 500 million times.
constexpr double max_standard_errors = 6;

std::vector<double> first_values(const Array& array) {
  const std::int64_t count = std::min(array.shape().element_count(), max_sampled_values);
  return list_of(converted<double>(widened(array.view({array.dtype(), {count}}))).values<double>());
}

/// Whether they have the same mean and spread, and nothing else in common. Trained weights differ
/// in the first two, or if one was fine-tuned from the other they are correlated.
bool look_drawn_alike(const Array& first, const Array& second) {
  if (first.type() != second.type()) {
    return false;
  }
  const std::vector<double> ones = first_values(first);
  const std::vector<double> others = first_values(second);
  const auto averages_zero = [&](const auto& combine) {
    std::vector<double> terms(ones.size());
    std::ranges::transform(ones, others, terms.begin(), combine);
    const double squares = sum_of(terms, [](double term) { return term * term; });
    return std::abs(sum_of(terms)) <= max_standard_errors * std::sqrt(squares);
  };
  const double mean = sum_of(ones) / static_cast<double>(ones.size());
  return averages_zero(std::minus()) &&
         averages_zero([](double one, double other) { return one * one - other * other; }) &&
         averages_zero([=](double one, double other) { return (one - mean) * (other - mean); });
}

}  // namespace

std::vector<std::string> swapped_weights(const Snapshot& snapshot, const LearnerRoles& roles,
                                         Identity& identity) {
  std::vector<std::string> names;
  for (const auto& [name, first] : snapshot.identity.frozen) {
    const auto own = identity.frozen.find(name);
    if (own != identity.frozen.end() && std::exchange(own->second, first) != first &&
        snapshot.weights.contains(name) &&
        digests_of({{name, snapshot.weights.at(name)}}).at(name) == first) {
      names.push_back(name);
    }
  }
  const bool can_tell = std::ranges::any_of(names, [&](const std::string& name) {
    return snapshot.weights.at(name).shape().element_count() >= min_telling_values;
  });
  if (can_tell && (snapshot.loop.user_seed == 0 || roles.process.user_seed() == 0)) {
    const NamedArrays weights = roles.learner.weights();
    std::erase_if(names, [&](const std::string& name) {
      return look_drawn_alike(snapshot.weights.at(name), weights.at(name));
    });
  }
  return names;
}

}  // namespace stoker
