#include "image/ops/parameters.h"

#include <algorithm>
#include <span>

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
  std::vector<std::string> levels;
  for (const int level : std::span(fill.color.levels).first(fill.color.channels)) {
    levels.push_back(std::to_string(level));
  }
  if (fill.color.is_grey()) {
    number("fill", fill.color.levels[0], {0, 255}, 0);
  } else {
    parts_.push_back("fill=(" + join(levels, ", ") + ")");
  }
  constexpr std::array<std::string_view, 4> modes = {"constant", "edge", "reflect", "symmetric"};
  return number("mask_fill", fill.mask, finite, 0)
      .flag(modes.at(static_cast<std::size_t>(fill.mode)), fill.mode != PaddingMode::constant);
}

Parameters& Parameters::center(const std::optional<std::array<double, 2>>& point) {
  constexpr Range anywhere = {-1e7, 1e7};
  return point ? number("center x", (*point)[0], anywhere).number("center y", (*point)[1], anywhere)
               : *this;
}

Parameters& Parameters::interpolation(Interpolation value, Interpolation usual) {
  constexpr std::array<std::string_view, 8> names = {
      "nearest", "bilinear", "bicubic",          "box",
      "hamming", "lanczos",  "bilinear_aliased", "bicubic_aliased"};
  if (value > Interpolation::bicubic && usual != Interpolation::bilinear) {
    throw UsageError(operation_, ": the interpolation must be nearest, bilinear or bicubic, not ",
                     names.at(static_cast<std::size_t>(value)));
  }
  return flag(names.at(static_cast<std::size_t>(value)), value != usual);
}

std::string Parameters::text() const { return concat(operation_, "(", join(parts_, ", "), ")"); }

}  // namespace stoker::image
