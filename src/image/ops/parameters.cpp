#include "image/ops/parameters.h"

#include <algorithm>

#include "base/encoding/text.h"
#include "stoker/base/error.h"

namespace stoker::image {
namespace {

std::string describe(const Range& allowed) {
  if (allowed[1] < DBL_MAX) {
    return concat("between ", allowed[0], " and ", allowed[1]);
  }
  return allowed == finite     ? "finite"
         : allowed == positive ? "above 0"
                               : concat("at least ", allowed[0]);
}

}  // namespace

Range range_of(const Spread& spread, double neutral, double floor) {
  if (!spread.is_relative) {
    return spread.range;
  }
  return {std::max(neutral + spread.range[0], floor), neutral + spread.range[1]};
}

Parameters& Parameters::size(Size size, bool both) {
  for (const int side : {size.height, size.width}) {
    number("the size", side, {1, max_length}, side);
  }
  parts_.push_back(
      concat(size.height, both || size.width != size.height ? concat("x", size.width) : ""));
  return *this;
}

Parameters& Parameters::number(std::string_view name, double value, const Range& allowed,
                               std::optional<double> usual) {
  if (!(value >= allowed[0] && value <= allowed[1])) {
    throw UsageError(operation_, ": ", name, " must be ", describe(allowed), ", not ", value);
  }
  return flag(concat(name, "=", format_exact(value)), value != usual);
}

Parameters& Parameters::range(std::string_view name, const Range& value, const Range& allowed,
                              std::optional<Range> usual) {
  // Adding zero turns -0 into 0.
  const std::string text =
      concat("(", format_exact(value[0] + 0.0), ", ", format_exact(value[1] + 0.0), ")");
  if (!(allowed[0] <= value[0] && value[0] <= value[1] && value[1] <= allowed[1])) {
    throw UsageError(operation_, ": ", name, " must be a range (min, max) ", describe(allowed),
                     ", not ", text);
  }
  return flag(concat(name, "=", text), value != usual);
}

Parameters& Parameters::flag(std::string_view name, bool is_set) {
  if (is_set) {
    parts_.emplace_back(name);
  }
  return *this;
}

Parameters& Parameters::fill(Fill fill) {
  return number("fill", fill.level, {0, 255}, 0).number("mask_fill", fill.mask, finite, 0);
}

Parameters& Parameters::interpolation(Interpolation value, Interpolation usual) {
  if (value == Interpolation::bicubic && usual != Interpolation::bilinear) {
    throw UsageError(operation_, ": the interpolation must be nearest or bilinear, not bicubic");
  }
  constexpr std::array<std::string_view, 3> names = {"nearest", "bilinear", "bicubic"};
  return flag(names.at(static_cast<std::size_t>(value)), value != usual);
}

std::string Parameters::text() const { return concat(operation_, "(", join(parts_, ", "), ")"); }

}  // namespace stoker::image
