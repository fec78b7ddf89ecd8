#pragma once

#include <cmath>
#include <cstdint>
#include <vector>

#include "base/encoding/json.h"

namespace stoker::reporting {

/// One scalar over a run, in bounded memory. Once there are too many points, neighbours are merged
/// into their mean and their extremes, so that no spike and no NaN goes unseen.
class Curve {
 public:
  void add(std::int64_t step, double seconds, double value);

  /// Columns of at most `most_points` points, and the exact last, lowest and highest value.
  Json to_json(std::size_t most_points) const;

 private:
  /// Values that were logged one after another. The step and time are those of the last.
  struct Span {
    std::int64_t step = 0;
    double seconds = 0;
    std::int64_t count = 0;
    std::int64_t finite = 0;
    double mean = 0;
    double low = INFINITY;
    double high = -INFINITY;

    void absorb(const Span& later);
  };

  struct Point {
    std::int64_t step = 0;
    double value = NAN;
  };

  static std::vector<Span> merged(const std::vector<Span>& spans, std::size_t together);

  std::vector<Span> spans_;
  std::int64_t span_size_ = 1;
  Point last_;
  Point lowest_;
  Point highest_;
};

}  // namespace stoker::reporting
