#include "stoker/report/histogram.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/numbers.h"

namespace stoker {
namespace {

constexpr int most_bins = 64;

template <typename Numbers>
Histogram range_of(const Numbers& number, std::int64_t size) {
  Histogram range;
  double least = INFINITY;
  double most = -least;
  for (std::int64_t at = 0; at < size; ++at) {
    if (const double value = number(at); std::isfinite(value)) {
      ++range.count;
      range.zeros += value == 0 ? 1 : 0;
      least = std::min(least, value);
      most = std::max(most, value);
    }
  }
  range.non_finite = size - range.count;
  if (range.count > 0) {
    range.min = least;
    range.max = most;
  }
  return range;
}

std::vector<double> edges_of(double least, double most, bool are_whole) {
  int bins = least == most ? 1 : most_bins;
  if (are_whole && most - least < most_bins) {
    bins = static_cast<int>(most - least) + 1;
    least -= 0.5;
    most += 0.5;
  }
  std::vector<double> edges(bins + 1);
  for (int edge = 0; edge <= bins; ++edge) {
    edges[edge] = std::lerp(least, most, static_cast<double>(edge) / bins);
  }
  return edges;
}

/// Works on values measured from the middle of the range, in halves of it, which neither overflow
/// nor lose a small spread around a large mean.
template <typename Numbers>
void fill_bins(const Numbers& number, std::int64_t size, Histogram& histogram) {
  const auto bins = static_cast<std::int64_t>(histogram.counts.size());
  const double middle = std::midpoint(histogram.edges.front(), histogram.edges.back());
  const double reach = histogram.edges.back() - middle;
  const double scale = std::isnormal(reach) ? 1 / reach : 0;
  double sum = 0;
  double squares = 0;
  for (std::int64_t at = 0; at < size; ++at) {
    if (const double value = number(at); std::isfinite(value)) {
      const double place = (value - middle) * scale;
      const auto bin = static_cast<std::int64_t>((place + 1) * 0.5 * static_cast<double>(bins));
      ++histogram.counts[std::clamp<std::int64_t>(bin, 0, bins - 1)];
      sum += place;
      squares += place * place;
    }
  }
  const double mean = sum / static_cast<double>(histogram.count);
  histogram.mean = middle + reach * mean;
  histogram.std = reach * std::sqrt(std::max(
                              squares / static_cast<double>(histogram.count) - mean * mean, 0.0));
}

}  // namespace

Histogram Histogram::of(const Array& array) {
  Histogram histogram;
  with_numbers(array, [&](const auto& number) {
    const std::int64_t size = array.shape().element_count();
    histogram = range_of(number, size);
    if (histogram.count > 0) {
      histogram.edges = edges_of(histogram.min, histogram.max, !is_floating(array.dtype()));
      histogram.counts.resize(histogram.edges.size() - 1);
      fill_bins(number, size, histogram);
    }
  });
  return histogram;
}

}  // namespace stoker
