// RandAugment and TrivialAugment, with torchvision's operations and ranges.
#include <algorithm>
#include <cmath>

#include "base/encoding/text.h"
#include "base/lists.h"
#include "image/fusion/step.h"
#include "image/ops/adjustments.h"
#include "image/ops/parameters.h"
#include "stoker/base/error.h"
#include "stoker/image/policies.h"

namespace stoker::image {
namespace {

/// What the greatest magnitude means.
struct Limits {
  double shear;
  /// A shift is this share of the side plus these pixels.
  double shift_share;
  double shift_pixels;
  double degrees;
  double factor;
  double lost_bits;
};

constexpr Limits usual_limits = {0.3, 150.0 / 331, 0, 30, 0.9, 4};
constexpr Limits wide_limits = {0.99, 0, 32, 135, 0.99, 6};

/// One change to make. `amount` is its share of the limit, with a random sign.
struct Order {
  void warp(const Affine& forward) const {
    view.warp(forward, view.size(), options.interpolation, fill_of(options));
  }
  double shift(int side) const {
    return std::trunc(amount * (limits.shift_share * side + limits.shift_pixels));
  }
  double factor() const { return 1 + amount * limits.factor; }

  View& view;
  double amount;
  const Limits& limits;
  const PolicyOptions& options;
};

struct NamedChange {
  std::string_view name;
  void (*make)(const Order&);
};

void rotate(const Order& order) {
  const Size size = order.view.size();
  order.warp(about_centre(turn_and_shear(-order.amount * order.limits.degrees), size, size));
}

void drop_bits(const Order& order) {
  const double lost = std::nearbyint(std::abs(order.amount) * order.limits.lost_bits);
  posterize(order.view, 8 - static_cast<int>(lost));
}

constexpr std::array<NamedChange, 14> all_changes = {{
    {"Identity", [](const Order& /*order*/) {}},
    {"ShearX", [](const Order& order) { order.warp({.xy = -order.amount * order.limits.shear}); }},
    {"ShearY", [](const Order& order) { order.warp({.yx = -order.amount * order.limits.shear}); }},
    {"TranslateX",
     [](const Order& order) { order.warp({.x0 = order.shift(order.view.size().width)}); }},
    {"TranslateY",
     [](const Order& order) { order.warp({.y0 = order.shift(order.view.size().height)}); }},
    {"Rotate", rotate},
    {"Brightness", [](const Order& order) { adjust_brightness(order.view, order.factor()); }},
    {"Color", [](const Order& order) { adjust_saturation(order.view, order.factor()); }},
    {"Contrast", [](const Order& order) { adjust_contrast(order.view, order.factor()); }},
    {"Sharpness", [](const Order& order) { adjust_sharpness(order.view, order.factor()); }},
    {"Posterize", drop_bits},
    {"Solarize",
     [](const Order& order) { solarize(order.view, 255 * (1 - std::abs(order.amount))); }},
    {"AutoContrast", [](const Order& order) { autocontrast(order.view); }},
    {"Equalize", [](const Order& order) { equalize(order.view); }},
}};

std::vector<NamedChange> chosen_changes(const std::vector<std::string>& names) {
  std::vector<NamedChange> changes;
  for (const std::string& name : names) {
    const auto* found = std::ranges::find(all_changes, name, &NamedChange::name);
    if (found == all_changes.end()) {
      const auto known =
          list_of(all_changes, [](const auto& one) { return std::string(one.name); });
      throw UsageError("unknown operation '", name, "'; expected one of ", join(known, ", "));
    }
    changes.push_back(*found);
  }
  return names.empty() ? list_of(all_changes) : changes;
}

/// Without a magnitude, each change draws its own.
Step policy(Parameters parameters, int count, std::optional<int> magnitude, const Limits& limits,
            const PolicyOptions& options) {
  const int bins = options.num_magnitude_bins;
  parameters.number("num_magnitude_bins", bins, {2, 1000}, PolicyOptions().num_magnitude_bins)
      .interpolation(options.interpolation, Interpolation::nearest)
      .fill(fill_of(options))
      .flag(join(options.operations, " "), !options.operations.empty());
  const auto apply = [=, changes = chosen_changes(options.operations)](View& view, Random& random) {
    for (int made = 0; made < count; ++made) {
      const NamedChange& change = changes[random.integer(0, std::ssize(changes))];
      const auto bin = static_cast<double>(magnitude ? *magnitude : random.integer(0, bins));
      change.make({view, (random.chance(0.5) ? -bin : bin) / (bins - 1), limits, options});
    }
  };
  return {parameters.text(), true, apply};
}

}  // namespace

RandAugment::RandAugment(int num_ops, int magnitude, const PolicyOptions& options)
    : ImageOperation(
          policy(Parameters("RandAugment")
                     .number("num_ops", num_ops, {0, 100})
                     .number("magnitude", magnitude, {0, options.num_magnitude_bins - 1.0}),
                 num_ops, magnitude, usual_limits, options)) {}

TrivialAugment::TrivialAugment(const PolicyOptions& options)
    : ImageOperation(policy(Parameters("TrivialAugment"), 1, std::nullopt, wide_limits, options)) {}

}  // namespace stoker::image
