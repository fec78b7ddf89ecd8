#pragma once

#include <cfloat>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "image/fusion/move.h"

namespace stoker::image {

inline constexpr double max_length = 1 << 16;
inline constexpr Range positive = {DBL_MIN, DBL_MAX};
inline constexpr Range not_negative = {0, DBL_MAX};
inline constexpr Range finite = {-DBL_MAX, DBL_MAX};

/// The range that a Spread means around `neutral`. One given by its reach stops at `floor`.
Range range_of(const Spread& spread, double neutral = 0, double floor = -DBL_MAX);

inline double draw(const Range& range, Random& random) {
  return random.uniform(range[0], range[1]);
}

/// Checks an operation's parameters one by one, throwing UsageError, and composes its description.
/// Those that have their `usual` value are left out of that.
class Parameters {
 public:
  explicit Parameters(std::string_view operation) : operation_(operation) {}

  /// "224", or "224x160" if the sides differ or `both` are asked for.
  Parameters& size(Size size, bool both = false);
  Parameters& number(std::string_view name, double value, const Range& allowed,
                     std::optional<double> usual = {});
  Parameters& range(std::string_view name, const Range& value, const Range& allowed,
                    std::optional<Range> usual = {});
  Parameters& flag(std::string_view name, bool is_set);
  Parameters& fill(Fill fill);
  Parameters& center(const std::optional<std::array<double, 2>>& point);
  /// Those after bicubic are for resizes, where bilinear is the usual.
  Parameters& interpolation(Interpolation value, Interpolation usual);

  std::string text() const;

 private:
  std::string operation_;
  std::vector<std::string> parts_;
};

}  // namespace stoker::image
