// The operations that move pixels: resizes, crops, padding and flips.
#include "stoker/image/geometry.h"

#include <algorithm>
#include <cmath>

#include "image/fusion/step.h"
#include "image/ops/parameters.h"
#include "stoker/base/error.h"

namespace stoker::image {
namespace {

/// Rounds as Python does, halves to even, so that sizes and offsets equal torchvision's.
int round_to_even(double value) {
  return static_cast<int>(std::nearbyint(std::clamp(value, -1e9, 1e9)));
}

Size scaled_to_shorter_side(Size size, std::int64_t shorter_side, std::optional<int> max_size) {
  std::int64_t longer_side =
      shorter_side * std::max(size.height, size.width) / std::min(size.height, size.width);
  if (max_size && longer_side > *max_size) {
    shorter_side = std::max<std::int64_t>(*max_size * shorter_side / longer_side, 1);
    longer_side = *max_size;
  }
  const Size wide = checked_size(shorter_side, longer_side);
  return size.height <= size.width ? wide : Size(wide.width, wide.height);
}

int centre_offset(int length, int crop) {
  return crop > length ? -((crop - length) / 2) : round_to_even((length - crop) / 2.0);
}

Size scaled_to_longer_side(Size size, std::int64_t longer_side) {
  const std::int64_t shorter_side =
      longer_side * std::min(size.height, size.width) / std::max(size.height, size.width);
  const Size wide = checked_size(std::max<std::int64_t>(shorter_side, 1), longer_side);
  return size.height <= size.width ? wide : Size(wide.width, wide.height);
}

int random_offset(int length, int crop, int before, int after, Random& random) {
  const int shortfall = std::max(crop - length - before - after, 0);
  return static_cast<int>(
      random.integer(-before - shortfall, length + after + shortfall - crop + 1));
}

Rect random_crop(Size image, Size crop, const RandomCropOptions& options, Random& random) {
  const auto [left, top, right, bottom] = options.padding.sides;
  if (!options.pad_if_needed &&
      (crop.height > top + image.height + bottom || crop.width > left + image.width + right)) {
    throw DataError("RandomCrop: an image of ", image.height, " x ", image.width,
                    " is too small for a crop of ", crop.height, " x ", crop.width,
                    "; resize it first, or set pad_if_needed");
  }
  const int y = random_offset(image.height, crop.height, top, bottom, random);
  const int x = random_offset(image.width, crop.width, left, right, random);
  return {x, y, crop.width, crop.height};
}

/// The largest centred region whose shape is within `ratio`.
Rect central_region(Size image, const std::array<double, 2>& ratio) {
  const int width = std::clamp(round_to_even(image.height * ratio[1]), 1, image.width);
  const int height = std::clamp(round_to_even(image.width / ratio[0]), 1, image.height);
  return {(image.width - width) / 2, (image.height - height) / 2, width, height};
}

Rect random_region(Size image, const RandomResizedCropOptions& options, Random& random) {
  constexpr int attempts = 10;
  const double image_area = static_cast<double>(image.height) * image.width;
  for (int attempt = 0; attempt < attempts; ++attempt) {
    const double area = image_area * random.uniform(options.scale[0], options.scale[1]);
    const double ratio =
        std::exp(random.uniform(std::log(options.ratio[0]), std::log(options.ratio[1])));
    const int width = round_to_even(std::sqrt(area * ratio));
    const int height = round_to_even(std::sqrt(area / ratio));
    if (width > 0 && width <= image.width && height > 0 && height <= image.height) {
      const auto y = static_cast<int>(random.integer(0, image.height - height + 1));
      const auto x = static_cast<int>(random.integer(0, image.width - width + 1));
      return {x, y, width, height};
    }
  }
  return central_region(image, options.ratio);
}

Rect canvas_around(Size image, Size canvas, Placement placement, Random& random) {
  if (image.height > canvas.height || image.width > canvas.width) {
    throw DataError("Paste: an image of ", image.height, " x ", image.width, " does not fit on ",
                    canvas.height, " x ", canvas.width, "; resize it first");
  }
  const auto offset = [&](int room) {
    return placement == Placement::random   ? static_cast<int>(random.integer(0, room + 1))
           : placement == Placement::center ? room / 2
                                            : 0;
  };
  const int y = offset(canvas.height - image.height);
  return {-offset(canvas.width - image.width), -y, canvas.width, canvas.height};
}

std::string describe_resize(Parameters parameters, const ResizeOptions& options) {
  if (options.max_size) {
    parameters.number("the longer side", *options.max_size, {1, max_length});
  }
  return parameters.interpolation(options.interpolation, Interpolation::bilinear).text();
}

Parameters with_sides(Parameters parameters, const std::array<int, 4>& sides) {
  constexpr Range allowed = {-max_length, max_length};
  return parameters.number("left", sides[0], allowed)
      .number("top", sides[1], allowed)
      .number("right", sides[2], allowed)
      .number("bottom", sides[3], allowed);
}

Parameters with_padding(Parameters parameters, const Padding& padding) {
  return padding.sides == Padding(padding.sides[0]).sides
             ? parameters.number("padding", padding.sides[0], {-max_length, max_length}, 0)
             : with_sides(parameters, padding.sides);
}

int required_max_size(const ResizeOptions& options) {
  if (!options.max_size) {
    throw UsageError("Resize: expected a size or a max_size, got neither");
  }
  return *options.max_size;
}

}  // namespace

Resize::Resize(const ResizeOptions& options)
    : ImageOperation(Step{describe_resize(Parameters("Resize"), options), false,
                          [=, side = required_max_size(options)](View& view, Random& /*unused*/) {
                            view.resize(scaled_to_longer_side(view.size(), side),
                                        options.interpolation);
                          }}) {}

Resize::Resize(int shorter_side, const ResizeOptions& options)
    : ImageOperation(Step{describe_resize(Parameters("Resize").size(shorter_side), options), false,
                          [=](View& view, Random& /*unused*/) {
                            view.resize(
                                scaled_to_shorter_side(view.size(), shorter_side, options.max_size),
                                options.interpolation);
                          }}) {}

Resize::Resize(int height, int width, Interpolation interpolation)
    : ImageOperation(Step{describe_resize(Parameters("Resize").size({height, width}, /*both=*/true),
                                          {interpolation}),
                          false, [=](View& view, Random& /*unused*/) {
                            view.resize({height, width}, interpolation);
                          }}) {}

RandomResize::RandomResize(int min_size, int max_size, const RandomResizeOptions& options)
    : ImageOperation(
          Step{describe_resize(Parameters("RandomResize")
                                   .number("min_size", min_size, {1, max_length})
                                   .number("max_size", max_size, {min_size + 1.0, max_length}),
                               {options.interpolation, options.max_side}),
               true, [=](View& view, Random& random) {
                 const std::int64_t side = random.integer(min_size, max_size);
                 view.resize(scaled_to_shorter_side(view.size(), side, options.max_side),
                             options.interpolation);
               }}) {}

CenterCrop::CenterCrop(Size size)
    : ImageOperation(Step{
          Parameters("CenterCrop").size(size).text(), false, [=](View& view, Random& /*unused*/) {
            view.crop({centre_offset(view.size().width, size.width),
                       centre_offset(view.size().height, size.height), size.width, size.height});
          }}) {}

RandomCrop::RandomCrop(Size size, const RandomCropOptions& options)
    : ImageOperation(Step{with_padding(Parameters("RandomCrop").size(size), options.padding)
                              .flag("pad_if_needed", options.pad_if_needed)
                              .fill(fill_of(options))
                              .text(),
                          true, [=](View& view, Random& random) {
                            view.crop(random_crop(view.size(), size, options, random),
                                      fill_of(options));
                          }}) {}

RandomResizedCrop::RandomResizedCrop(Size size, const RandomResizedCropOptions& options)
    : ImageOperation(
          Step{Parameters("RandomResizedCrop")
                   .size(size)
                   .range("scale", options.scale, positive, RandomResizedCropOptions().scale)
                   .range("ratio", options.ratio, positive, RandomResizedCropOptions().ratio)
                   .interpolation(options.interpolation, Interpolation::bilinear)
                   .text(),
               true, [=](View& view, Random& random) {
                 view.crop(random_region(view.size(), options, random));
                 view.resize(size, options.interpolation);
               }}) {}

RandomFlip::RandomFlip(double p, const RandomFlipOptions& options)
    : ImageOperation(Step{
          Parameters("RandomFlip").number("p", p, {0, 1}).flag("vertical", options.vertical).text(),
          true, [=](View& view, Random& random) {
            if (random.chance(p)) {
              view.flip(options.vertical);
            }
          }}) {}

Pad::Pad(const std::array<int, 4>& padding, const PadOptions& options)
    : ImageOperation(Step{
          with_sides(Parameters("Pad"), padding).fill(fill_of(options)).text(), false,
          [=](View& view, Random& /*unused*/) {
            const auto [left, top, right, bottom] = padding;
            const auto [height, width] = view.size();
            view.crop({-left, -top, left + width + right, top + height + bottom}, fill_of(options));
          }}) {}

Paste::Paste(Size size, const PasteOptions& options)
    : ImageOperation(Step{Parameters("Paste")
                              .size(size)
                              .flag("corner", options.placement == Placement::corner)
                              .flag("random", options.placement == Placement::random)
                              .fill(fill_of(options))
                              .text(),
                          options.placement == Placement::random, [=](View& view, Random& random) {
                            view.crop(canvas_around(view.size(), size, options.placement, random),
                                      fill_of(options));
                          }}) {}

}  // namespace stoker::image
