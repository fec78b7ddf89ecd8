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
                 R"(Resizes images.

Args:
    size: The length of the shorter side, or (height, width).
    interpolation: "bilinear" or "bicubic", which are antialiased, or "nearest".
    max_size: A limit for the longer side.

Example:
    >>> resized = flow.map(image.Resize(256)))",
                 make_resize, "size"_a, nb::kw_only(), "interpolation"_a = "bilinear",
                 "max_size"_a = nb::none());
  bind_operation(
      module, "RandomResize",
      R"(Scales the shorter side to a random length, as for multi-scale training.

Args:
    min_size, max_size: That length goes from the first up to, but without, the second.
    interpolation: As for `Resize`.
    max_side: A limit for the longer side.

Example:
    >>> augmented = flow.map(image.RandomResize(480, 800, max_side=1333)))",
      +[](int least, int end, Text interpolation, std::optional<int> longest) {
        return image::RandomResize(least, end, {interpolation_of(interpolation), longest});
      },
      "min_size"_a, "max_size"_a, nb::kw_only(), "interpolation"_a = "bilinear",
      "max_side"_a = nb::none());
  const image::RandomResizedCropOptions usual;
  bind_operation(
      module, "RandomResizedCrop",
      R"(Crops a region of random area and aspect ratio, and resizes it.

Args:
    size: The result's side, or (height, width).
    scale: The least and greatest share of the image's area.
    ratio: The least and greatest width over height.
    interpolation: As for `Resize`.

Example:
    >>> augmented = flow.map(image.RandomResizedCrop(224, scale=(0.35, 1))))",
      +[](SizeArgument size, Pair scale, Pair ratio, Text interpolation) {
        return image::RandomResizedCrop(size_of(size),
                                        {scale, ratio, interpolation_of(interpolation)});
      },
      "size"_a, nb::kw_only(), "scale"_a = as_tuple(usual.scale), "ratio"_a = as_tuple(usual.ratio),
      "interpolation"_a = "bilinear");
}

void bind_framing(nb::module_& module) {
  bind_operation(
      module, "CenterCrop", R"(Crops the middle. An image that is too small is padded with zeros.

Args:
    size: The result's side, or (height, width).

Example:
    >>> cropped = flow.map(image.Resize(256), image.CenterCrop(224)))",
      +[](SizeArgument size) { return image::CenterCrop(size_of(size)); }, "size"_a);
  bind_operation(
      module, "RandomCrop",
      R"(Crops a random region.

Args:
    size: The result's side, or (height, width).
    padding: Pixels to add on each side first.
    pad_if_needed: Pads an image that is still too small, which is otherwise an error.
    fill, mask_fill: The level, and the mask value, of what lay outside the image.

Example:
    >>> augmented = flow.map(image.RandomCrop(32, padding=4)))",
      +[](SizeArgument size, int padding, bool pad_if_needed, Level fill, double mask_fill) {
        return image::RandomCrop(size_of(size), {padding, pad_if_needed, fill, mask_fill});
      },
      "size"_a, nb::kw_only(), "padding"_a = 0, "pad_if_needed"_a = false, "fill"_a = 0,
      "mask_fill"_a = 0);
  bind_operation(
      module, "Pad", R"(Adds a border.

Args:
    padding: Its width on all sides, or (left, top, right, bottom).
    fill, mask_fill: The level, and the mask value, of what lay outside the image.

Example:
    >>> padded = flow.map(image.Pad(4, mask_fill=255)))",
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
      R"(Puts the image on a canvas, as for letterboxing. It must fit.

Args:
    size: The canvas's side, or (height, width).
    placement: "center", "corner" for the top left, or "random".
    fill, mask_fill: The level, and the mask value, of what lay outside the image.

Example:
    >>> boxed = flow.map(image.Resize(480, max_size=640), image.Paste(640, fill=114)))",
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
      module, "RandomFlip", R"(Flips images horizontally, at random.

Args:
    p: The probability.
    vertical: Swaps top and bottom instead.

Example:
    >>> augmented = flow.map(image.RandomFlip()))",
      +[](double p, bool vertical) { return image::RandomFlip(p, {vertical}); }, "p"_a = 0.5,
      nb::kw_only(), "vertical"_a = false);
  bind_operation(
      module, "RandomTranspose", R"(Swaps rows and columns, at random.

Args:
    p: The probability.

Example:
    >>> augmented = flow.map(image.RandomTranspose()))",
      +[](double p) { return image::RandomTranspose(p); }, "p"_a = 0.5);
  bind_operation(
      module, "RandomRotation",
      R"(Rotates counter-clockwise, by a random angle.

Args:
    degrees: A range, or how far it reaches from 0.
    step: Rounds the angle to a multiple of this, unless it is 0.
    bounds: "keep" the size, "expand" to hold the whole image, or "crop" to the largest
        rectangle without a border.
    interpolation: "nearest" or "bilinear".
    fill, mask_fill: The level, and the mask value, of what lay outside the image.

Example:
    >>> augmented = flow.map(image.RandomRotation(15, bounds="crop")))",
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
      R"(Rotates clockwise, scales and shears about the centre, and shifts.

Args:
    degrees, shear, shear_y: Angles, each a range or how far it reaches from 0.
    translate: The greatest shift, by whole pixels, as shares of the width and the height.
    scale: The least and greatest factor.
    interpolation: "nearest" or "bilinear".
    fill, mask_fill: The level, and the mask value, of what lay outside the image.

Example:
    >>> augmented = flow.map(image.RandomAffine(10, translate=(0.1, 0.1), scale=(0.9, 1.1))))",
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
