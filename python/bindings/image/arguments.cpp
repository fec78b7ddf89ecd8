#include "image/arguments.h"

#include <algorithm>

#include "base/lists.h"

namespace stoker::python {
namespace {

/// The entry of torchvision's dict of fills for the first of these types that it has.
std::optional<nb::object> fill_for(nb::handle fills, const std::vector<std::string>& types) {
  for (const std::string& type : types) {
    for (const auto& [key, value] : nb::borrow<nb::dict>(fills)) {
      if (from_str(nb::str(nb::getattr(key, "__name__", key))) == type) {
        return nb::borrow(value);
      }
    }
  }
  return std::nullopt;
}

std::vector<double> fill_numbers(nb::handle fill, const std::vector<std::size_t>& counts) {
  Numbers<double> given = 0.0;
  if (!fill.is_none() && !nb::try_cast(fill, given)) {
    throw UsageError("expected fill to be a number or a sequence of numbers, got ",
                     from_str(nb::repr(fill)));
  }
  return numbers_of("fill", given, counts);
}

std::string name_of_interpolation(nb::handle mode) {
  const nb::object value = nb::getattr(mode, "value", mode);
  constexpr std::array<const char*, 6> of_pillow = {"nearest", "lanczos", "bilinear",
                                                    "bicubic", "box",     "hamming"};
  std::size_t number = 0;
  const bool is_pillows = nb::try_cast(value, number, false) && number < of_pillow.size();
  return is_pillows ? of_pillow.at(number) : from_str(nb::str(nb::handle(value)));
}

}  // namespace

image::Size size_of(Reals size) {
  const std::vector<int> sides = list_of(numbers_of("size", size, {1, 2}), [](double side) {
    return side > 0 ? static_cast<int>(std::min(side, 1e9)) : 0;
  });
  return {sides.front(), sides.back()};
}

image::Spread spread_of(std::string_view name, OptionalReals spread) {
  const std::vector<double> ends = numbers_of(name, spread.value_or(0.0), {1, 2});
  return ends.size() == 1 ? image::Spread(ends[0]) : image::Spread(ends[0], ends[1]);
}

image::Padding padding_of(Integers padding) {
  const std::vector<int> sides = numbers_of("padding", padding, {1, 2, 4});
  return {sides[0], sides[1 % sides.size()], sides[2 % sides.size()], sides[3 % sides.size()]};
}

image::PaddingMode padding_mode_of(Text name) {
  using image::PaddingMode;
  return choose<PaddingMode>("padding_mode", name,
                             {{"constant", PaddingMode::constant},
                              {"edge", PaddingMode::edge},
                              {"reflect", PaddingMode::reflect},
                              {"symmetric", PaddingMode::symmetric}});
}

image::Interpolation interpolation_of(nb::handle mode, std::optional<bool> antialias) {
  using image::Interpolation;
  // None means antialiasing for Pillow's images, which Stoker's stand for.
  const bool is_smooth = antialias.value_or(true);
  return choose<Interpolation>(
      "interpolation", name_of_interpolation(mode),
      {{"nearest", Interpolation::nearest},
       {"nearest-exact", Interpolation::nearest},
       {"bilinear", is_smooth ? Interpolation::bilinear : Interpolation::bilinear_aliased},
       {"bicubic", is_smooth ? Interpolation::bicubic : Interpolation::bicubic_aliased},
       {"box", Interpolation::box},
       {"hamming", Interpolation::hamming},
       {"lanczos", Interpolation::lanczos}});
}

image::FillColor color_of(nb::handle fill) {
  const nb::object own = nb::isinstance<nb::dict>(fill)
                             ? fill_for(fill, {"Image", "Tensor", "others"}).value_or(nb::none())
                             : nb::borrow(fill);
  const std::vector<std::uint8_t> levels = list_of(fill_numbers(own, {1, 3, 4}), [](double level) {
    if (!(level >= 0 && level <= 255)) {
      throw UsageError("expected fill to be levels from 0 to 255, got ", level);
    }
    return static_cast<std::uint8_t>(level);
  });
  if (levels.size() == 4) {
    return {levels[0], levels[1], levels[2], levels[3]};
  }
  return levels.size() == 3 ? image::FillColor(levels[0], levels[1], levels[2])
                            : image::FillColor(levels[0]);
}

double mask_fill_of(nb::handle fill, double mask_fill) {
  const std::optional<nb::object> own = nb::isinstance<nb::dict>(fill) && mask_fill == 0
                                            ? fill_for(fill, {"Mask", "others"})
                                            : std::nullopt;
  return own ? fill_numbers(*own, {1, 3, 4}).front() : mask_fill;
}

}  // namespace stoker::python
