// The operations that move pixels: resizes, crops and flips.
#include <algorithm>
#include <cmath>

#include "base/text.h"
#include "image/step.h"
#include "stoker/base/error.h"

namespace stoker::image {
namespace {

constexpr int max_length = 1 << 16;

template <typename Change>
std::shared_ptr<const Step> make_step(std::string description, bool is_random, Change change) {
  class ChangeStep final : public Step {
   public:
    ChangeStep(std::string text, bool random, Change function)
        : Step(std::move(text), random), change_(std::move(function)) {}
    void apply(View& view, Random random) const override { change_(view, random); }

   private:
    Change change_;
  };
  return std::make_shared<ChangeStep>(std::move(description), is_random, std::move(change));
}

int checked_length(std::string_view operation, std::string_view name, int length, int least = 1) {
  if (length < least || length > max_length) {
    throw UsageError(operation, ": ", name, " must be between ", least, " and ", max_length,
                     ", not ", length);
  }
  return length;
}

/// Checks the size, and returns the start of a description: "CenterCrop(224".
std::string opening(std::string_view operation, Size size) {
  checked_length(operation, "the size", size.height);
  checked_length(operation, "the size", size.width);
  return concat(operation, "(", size.height,
                size.width == size.height ? "" : concat("x", size.width));
}

/// Checks a range. Returns it as part of a description, unless it is the default.
std::string range_text(std::string_view name, const std::array<double, 2>& range,
                       const std::array<double, 2>& usual) {
  const std::string text = concat("(", format_exact(range[0]), ", ", format_exact(range[1]), ")");
  if (!(range[0] > 0 && range[0] <= range[1] && std::isfinite(range[1]))) {
    throw UsageError("RandomResizedCrop: ", name, " must be a least and a greatest value above 0, ",
                     "not ", text);
  }
  return range == usual ? "" : concat(", ", name, "=", text);
}

/// Rounds as Python does, halves to even, so that sizes and offsets equal torchvision's.
int round_to_even(double value) {
  return static_cast<int>(std::nearbyint(std::clamp(value, -1e9, 1e9)));
}

Size scaled_to_shorter_side(Size size, int shorter_side) {
  const std::int64_t longer_side = std::int64_t{shorter_side} * std::max(size.height, size.width) /
                                   std::min(size.height, size.width);
  check_size(shorter_side, longer_side);
  return size.height <= size.width ? Size(shorter_side, static_cast<int>(longer_side))
                                   : Size(static_cast<int>(longer_side), shorter_side);
}

int centre_offset(int length, int crop) {
  return crop > length ? -((crop - length) / 2) : round_to_even((length - crop) / 2.0);
}

int random_offset(int length, int crop, const RandomCropOptions& options, Random& random) {
  const int shortfall = std::max(crop - length - 2 * options.padding, 0);
  const int padding = options.padding + shortfall;
  return static_cast<int>(random.integer(-padding, length + padding - crop + 1));
}

Rect random_crop(Size image, Size crop, const RandomCropOptions& options, Random& random) {
  if (!options.pad_if_needed && (crop.height > image.height + 2 * options.padding ||
                                 crop.width > image.width + 2 * options.padding)) {
    throw DataError("RandomCrop: an image of ", image.height, " x ", image.width,
                    " is too small for a crop of ", crop.height, " x ", crop.width,
                    "; resize it first, or set pad_if_needed");
  }
  const int y = random_offset(image.height, crop.height, options, random);
  const int x = random_offset(image.width, crop.width, options, random);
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

std::string describe_crop(Size size, const RandomCropOptions& options) {
  checked_length("RandomCrop", "padding", options.padding, 0);
  return concat(opening("RandomCrop", size),
                options.padding == 0 ? "" : concat(", padding=", options.padding),
                options.pad_if_needed ? ", pad_if_needed" : "",
                options.fill == 0 ? "" : concat(", fill=", int{options.fill}), ")");
}

std::string describe_flip(const RandomFlipOptions& options) {
  if (!(options.p >= 0 && options.p <= 1)) {
    throw UsageError("RandomFlip: p must be between 0 and 1, not ", options.p);
  }
  return concat("RandomFlip(p=", format_exact(options.p), options.vertical ? ", vertical)" : ")");
}

}  // namespace

Resize::Resize(int shorter_side)
    : ImageOperation(make_step(opening("Resize", shorter_side) + ")", false,
                               [=](View& view, Random& /*unused*/) {
                                 view.resize(scaled_to_shorter_side(view.size(), shorter_side));
                               })) {}

Resize::Resize(int height, int width)
    : ImageOperation(make_step(concat("Resize(", checked_length("Resize", "the size", height), "x",
                                      checked_length("Resize", "the size", width), ")"),
                               false, [=](View& view, Random& /*unused*/) {
                                 view.resize({height, width});
                               })) {}

CenterCrop::CenterCrop(Size size)
    : ImageOperation(
          make_step(opening("CenterCrop", size) + ")", false, [=](View& view, Random& /*unused*/) {
            view.crop({centre_offset(view.size().width, size.width),
                       centre_offset(view.size().height, size.height), size.width, size.height});
          })) {}

RandomCrop::RandomCrop(Size size, const RandomCropOptions& options)
    : ImageOperation(make_step(describe_crop(size, options), true, [=](View& view, Random& random) {
        view.crop(random_crop(view.size(), size, options, random), options.fill);
      })) {}

RandomResizedCrop::RandomResizedCrop(Size size, const RandomResizedCropOptions& options)
    : ImageOperation(make_step(
          concat(opening("RandomResizedCrop", size),
                 range_text("scale", options.scale, RandomResizedCropOptions().scale),
                 range_text("ratio", options.ratio, RandomResizedCropOptions().ratio), ")"),
          true, [=](View& view, Random& random) {
            view.crop(random_region(view.size(), options, random));
            view.resize(size);
          })) {}

RandomFlip::RandomFlip(const RandomFlipOptions& options)
    : ImageOperation(make_step(describe_flip(options), true, [=](View& view, Random& random) {
        if (random.chance(options.p)) {
          view.flip(options.vertical);
        }
      })) {}

}  // namespace stoker::image
