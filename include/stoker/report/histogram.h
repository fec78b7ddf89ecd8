#pragma once

#include <cstdint>
#include <vector>

#include "stoker/base/array.h"

namespace stoker {

/// How the numbers of an array are spread. NaN and infinities are counted in `non_finite`, and
/// play no part in the rest.
struct Histogram {
  /// Takes any element type. Whole numbers with a small range get a bin each, equal numbers share
  /// one, and all others get 64.
  static Histogram of(const Array& array);

  /// One more than there are bins, rising. A bin holds its left edge, and the last its right too.
  std::vector<double> edges;
  std::vector<std::int64_t> counts;

  std::int64_t count = 0;
  std::int64_t zeros = 0;
  std::int64_t non_finite = 0;
  double min = 0;
  double max = 0;
  double mean = 0;
  /// The standard deviation, without Bessel's correction.
  double std = 0;
};

}  // namespace stoker
