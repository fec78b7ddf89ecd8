#include "stoker/train/curves.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <vector>

#include "base/encoding/text.h"
#include "stoker/base/error.h"

namespace stoker {
namespace {

using Points = std::map<double, double>;

const char* name_of(Unit unit) {
  return unit == Unit::epochs ? "epochs" : unit == Unit::steps ? "steps" : "run";
}

double place_of(const Progress& progress, Unit unit) {
  if (unit == Unit::run) {
    return static_cast<double>(progress.steps_done()) / static_cast<double>(progress.total_steps());
  }
  return unit == Unit::steps ? static_cast<double>(progress.step) : progress.epochs_done();
}

/// The share of its full value that the coming step gets, in a warm-up of this length.
double warm_share(Progress progress, double length, Unit unit) {
  ++progress.step;
  ++progress.step_in_epoch;
  return length == 0 ? 1 : std::min(place_of(progress, unit) / length, 1.0);
}

double half_cosine(double from, double to, double share) {
  return to + (from - to) * (1 + std::cos(std::numbers::pi * std::clamp(share, 0.0, 1.0))) / 2;
}

std::string describe(const char* curve, const Points& points, Unit unit) {
  std::vector<std::string> parts;
  for (const auto& [place, value] : points) {
    if (!std::isfinite(place + value) || place < 0 || (unit == Unit::run && place > 1)) {
      throw UsageError(curve, ": expected a finite value at a place from 0",
                       unit == Unit::run ? " to 1" : " on", ", got ", value, " at ", place, " (",
                       name_of(unit), ")");
    }
    parts.push_back(concat(format_exact(place), ": ", format_exact(value)));
  }
  if (points.empty()) {
    throw UsageError(curve, " needs at least one value");
  }
  return concat(curve, "({", join(parts, ", "), "}, ", name_of(unit), ")");
}

}  // namespace

Curve::Curve(double constant)
    : Curve(format_exact(constant), [constant](const Progress& /*progress*/) { return constant; }) {
}

Curve piecewise(const Points& values, Unit unit) {
  std::string description = describe("piecewise", values, unit);
  if (values.begin()->first != 0) {
    throw UsageError("piecewise needs a value at 0, but the first is at ", values.begin()->first);
  }
  // Whole epochs can be told even where their length cannot.
  const bool by_whole_epochs = unit == Unit::epochs && std::ranges::all_of(values, [](auto& point) {
                                 return point.first == std::floor(point.first);
                               });
  return {std::move(description), [=](const Progress& progress) {
            const double place =
                by_whole_epochs ? static_cast<double>(progress.epoch) : place_of(progress, unit);
            return std::prev(values.upper_bound(place))->second;
          }};
}

Curve linear(const Points& values, Unit unit) {
  return {describe("linear", values, unit), [=](const Progress& progress) {
            const double place = place_of(progress, unit);
            const auto next = values.upper_bound(place);
            if (next == values.begin()) {
              return next->second;
            }
            const auto [start, value] = *std::prev(next);
            return next == values.end()
                       ? value
                       : std::lerp(value, next->second, (place - start) / (next->first - start));
          }};
}

Curve warmup(Curve curve, double length, Unit unit) {
  if (!std::isfinite(length) || length < 0) {
    throw UsageError("warmup: the length must be finite and at least 0, not ", length);
  }
  return {
      concat("warmup(", curve.description, ", ", format_exact(length), ", ", name_of(unit), ")"),
      [=, value = std::move(curve.value)](const Progress& progress) {
        return value(progress) * warm_share(progress, length, unit);
      }};
}

Curve cosine(double peak, const CosineOptions& options) {
  if (!std::isfinite(peak + options.final + options.warmup_epochs) || options.warmup_epochs < 0 ||
      options.warmup_steps < 0 || (options.warmup_epochs > 0 && options.warmup_steps > 0)) {
    throw UsageError(
        "cosine: expected finite values and a warmup of at least 0 in either epochs or ",
        "steps, got peak=", peak, ", final=", options.final,
        ", warmup_epochs=", options.warmup_epochs, ", warmup_steps=", options.warmup_steps);
  }
  const std::string warmup_text = options.warmup_steps > 0
                                      ? concat("warmup_steps=", options.warmup_steps)
                                      : "warmup_epochs=" + format_exact(options.warmup_epochs);
  return {concat("cosine(", format_exact(peak), ", ", warmup_text,
                 ", final=", format_exact(options.final), ")"),
          [=](const Progress& progress) {
            const auto step = static_cast<double>(progress.steps_done());
            auto warmup = static_cast<double>(options.warmup_steps);
            if (options.warmup_epochs > 0) {
              progress.epochs_done();  // Throws if the length of an epoch is not known.
              warmup =
                  std::round(options.warmup_epochs * static_cast<double>(progress.steps_per_epoch));
            }
            const double length = static_cast<double>(progress.total_steps()) - warmup;
            return step < warmup
                       ? peak * (step + 1) / warmup
                       : half_cosine(peak, options.final, (step - warmup) / std::max(length, 1.0));
          }};
}

Curve one_cycle(double peak, const OneCycleOptions& options) {
  if (!std::isfinite(peak + options.start + options.final) ||
      !(options.rise > 0 && options.rise < 1)) {
    throw UsageError(
        "one_cycle: expected finite values and a rise between 0 and 1, got peak=", peak,
        ", start=", options.start, ", final=", options.final, ", rise=", options.rise);
  }
  return {
      concat("one_cycle(", format_exact(peak), ", rise=", format_exact(options.rise),
             ", start=", format_exact(options.start), ", final=", format_exact(options.final), ")"),
      [=](const Progress& progress) {
        const auto step = static_cast<double>(progress.steps_done());
        const auto last = static_cast<double>(progress.total_steps() - 1);
        const double top = options.rise * (last + 1) - 1;
        return step < top ? half_cosine(peak * options.start, peak, step / top)
                          : half_cosine(peak, peak * options.final, (step - top) / (last - top));
      }};
}

}  // namespace stoker
