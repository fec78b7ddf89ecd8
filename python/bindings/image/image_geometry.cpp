#include "image/operations.h"

namespace stoker::python {
namespace {

using Level = std::uint8_t;

image::Resize make_resize(SizeArgument size, Text interpolation, std::optional<int> max_size) {
  const image::Size sides = size_of(size);
  if (size.index() == 0) {
    return image::Resize(sides.height, {interpolation_of(interpolation), max_size});
  }
  if (max_size) {
    throw UsageError(
        "Resize: max_size needs a size that is one number (the shorter side), not (height, width)");
  }
  return {sides.height, sides.width, interpolation_of(interpolation)};
}

void bind_resizing(nb::module_& module) {
  bind_operation(module, "Resize",
                 "Scales the shorter side to `size`, but the longer to at most `max_size`; or to\n"
                 "(height, width). 'bilinear' and 'bicubic' are antialiased, and 'nearest' is not.",
                 make_resize, "size"_a, nb::kw_only(), "interpolation"_a = "bilinear",
                 "max_size"_a = nb::none());
  bind_operation(
      module, "RandomResize",
      "Scales the shorter side to a random length from `min_size` up to, but without, `max_size`,\n"
      "and the longer to at most `max_side`.",
      +[](int least, int end, Text interpolation, std::optional<int> longest) {
        return image::RandomResize(least, end, {interpolation_of(interpolation), longest});
      },
      "min_size"_a, "max_size"_a, nb::kw_only(), "interpolation"_a = "bilinear",
      "max_side"_a = nb::none());
  const image::RandomResizedCropOptions usual;
  bind_operation(
      module, "RandomResizedCrop",
      "Cuts out a random share of the area (`scale`) with a random width over height (`ratio`),\n"
      "and resizes it.",
      +[](SizeArgument size, Pair scale, Pair ratio, Text interpolation) {
        return image::RandomResizedCrop(size_of(size),
                                        {scale, ratio, interpolation_of(interpolation)});
      },
      "size"_a, nb::kw_only(), "scale"_a = as_tuple(usual.scale), "ratio"_a = as_tuple(usual.ratio),
      "interpolation"_a = "bilinear");
}

void bind_framing(nb::module_& module) {
  bind_operation(
      module, "CenterCrop", "Cuts out the middle. An image that is too small is padded with zeros.",
      +[](SizeArgument size) { return image::CenterCrop(size_of(size)); }, "size"_a);
  bind_operation(
      module, "RandomCrop",
      "Cuts out a random region, after adding `padding` pixels of `fill` on each side.",
      +[](SizeArgument size, int padding, bool pad_if_needed, Level fill, double mask_fill) {
        return image::RandomCrop(size_of(size), {padding, pad_if_needed, fill, mask_fill});
      },
      "size"_a, nb::kw_only(), "padding"_a = 0, "pad_if_needed"_a = false, "fill"_a = 0,
      "mask_fill"_a = 0);
  bind_operation(
      module, "Pad", "Adds pixels of `fill` on each side, or on the (left, top, right, bottom).",
      +[](const std::variant<int, std::array<int, 4>>& padding, Level fill, double mask_fill) {
        return std::visit(
            [&](const auto& sides) {
              return image::Pad(sides, {fill, mask_fill});
            },
            padding);
      },
      "padding"_a, nb::kw_only(), "fill"_a = 0, "mask_fill"_a = 0);
  bind_operation(
      module, "Paste",
      "Puts the image on a canvas of `size`: at the 'center', the top left 'corner', or at "
      "'random'.",
      +[](SizeArgument size, Text placement, Level fill, double mask_fill) {
        using image::Placement;
        const auto where = choose<Placement>("placement", placement,
                                             {{"center", Placement::center},
                                              {"corner", Placement::corner},
                                              {"random", Placement::random}});
        return image::Paste(size_of(size), {where, fill, mask_fill});
      },
      "size"_a, nb::kw_only(), "placement"_a = "center", "fill"_a = 0, "mask_fill"_a = 0);
}

void bind_turning(nb::module_& module) {
  bind_operation(
      module, "RandomFlip", "With probability `p`, swaps left and right, or top and bottom.",
      +[](double p, bool vertical) { return image::RandomFlip(p, {vertical}); }, "p"_a = 0.5,
      nb::kw_only(), "vertical"_a = false);
  bind_operation(
      module, "RandomTranspose", "With probability `p`, swaps rows and columns.",
      +[](double p) { return image::RandomTranspose(p); }, "p"_a = 0.5);
  bind_operation(
      module, "RandomRotation",
      "Turns counter-clockwise, by a multiple of `step` unless that is 0. The `bounds` 'keep' "
      "their\n"
      "size, 'expand' to hold the whole image, or 'crop' to the largest rectangle without a "
      "border.",
      +[](SpreadArgument degrees, double step, Text bounds, Text interpolation, Level fill,
          double mask_fill) {
        using image::Bounds;
        const auto chosen = choose<Bounds>(
            "bounds", bounds,
            {{"keep", Bounds::keep}, {"expand", Bounds::expand}, {"crop", Bounds::crop}});
        return image::RandomRotation(
            spread_of(degrees), {step, chosen, interpolation_of(interpolation), fill, mask_fill});
      },
      "degrees"_a, nb::kw_only(), "step"_a = 0, "bounds"_a = "keep", "interpolation"_a = "nearest",
      "fill"_a = 0, "mask_fill"_a = 0);
  const image::RandomAffineOptions usual;
  bind_operation(
      module, "RandomAffine",
      "Turns clockwise, scales and shears about the centre, and shifts by whole pixels, up to the\n"
      "shares of the width and the height in `translate`.",
      +[](SpreadArgument degrees, Pair translate, Pair scale, SpreadArgument shear,
          SpreadArgument shear_y, Text interpolation, Level fill, double mask_fill) {
        return image::RandomAffine({spread_of(degrees), translate, scale, spread_of(shear),
                                    spread_of(shear_y), interpolation_of(interpolation), fill,
                                    mask_fill});
      },
      "degrees"_a = 0, nb::kw_only(), "translate"_a = as_tuple(usual.translate),
      "scale"_a = as_tuple(usual.scale), "shear"_a = 0, "shear_y"_a = 0,
      "interpolation"_a = "nearest", "fill"_a = 0, "mask_fill"_a = 0);
}

}  // namespace

void bind_geometry(nb::module_& module) {
  bind_resizing(module);
  bind_framing(module);
  bind_turning(module);
}

}  // namespace stoker::python
