// The operations that damage an image: noise, compression and erasing.
#include <algorithm>
#include <cmath>
#include <numbers>

#include "base/small_draws.h"
#include "image/fusion/step.h"
#include "image/kernels/borders.h"
#include "image/ops/adjustments.h"
#include "image/ops/parameters.h"
#include "stoker/image/color.h"

namespace stoker::image {
namespace {

/// The noise, in whole levels, for each small draw: the normal distribution, inverted.
std::vector<std::int16_t> noise_table(double sigma, double mean) {
  std::vector<std::int16_t> table(SmallDraws::range, 255);
  auto filled = table.begin();
  for (std::int16_t noise = -255; noise < 255; ++noise) {
    const double at_most =
        std::erfc(-(noise + 0.5 - 255 * mean) / (255 * sigma * std::numbers::sqrt2)) / 2;
    const auto end = table.begin() + std::lround(at_most * SmallDraws::range);
    std::fill(filled, end, noise);
    filled = end;
  }
  return table;
}

Step gaussian_noise(double sigma, const GaussianNoiseOptions& options) {
  std::string description = Parameters("GaussianNoise")
                                .number("sigma", sigma, {0, 10})
                                .number("mean", options.mean, {-1, 1}, 0)
                                .flag("clip=false", !options.clip)
                                .text();
  const auto add = [table = noise_table(std::max(sigma, 1e-9), options.mean), clip = options.clip](
                       View& view, Random& random) {
    SmallDraws draws(random);
    for (std::uint8_t& level : view.pixels().bytes()) {
      const int sum = level + table[draws()];
      level = static_cast<std::uint8_t>(clip ? std::clamp(sum, 0, 255) : sum);
    }
  };
  return {std::move(description), true, add, Effect::changes_levels};
}

void sprinkle(View& view, double salt, double pepper, Random& random) {
  const std::span<std::uint8_t> levels = levels_of(view).bytes();
  SmallDraws draws(random);
  for (std::size_t at = 0; at < levels.size(); at += view.channels()) {
    if (const double drawn = draws.uniform(); drawn < salt + pepper) {
      std::fill_n(&levels[at], view.channels(), drawn < salt ? 255 : 0);
    }
  }
}

void compress(View& view, int quality) {
  const int channels = view.channels();
  const ImageFile file(encode_jpeg(pixels_of(levels_of(view)), quality), Kind::image);
  View decoded(file);
  decoded.set_decoding({channels == 1 ? Color::grey : Color::rgb});
  view.replace(decoded.to_array());
}

/// After ten rectangles that do not fit, it is empty.
Rect region_to_erase(Size image, const RandomErasingOptions& options, Random& random) {
  for (int attempt = 0; attempt < 10; ++attempt) {
    const double area = draw(options.scale, random) * image.height * image.width;
    const double ratio =
        std::exp(draw({std::log(options.ratio[0]), std::log(options.ratio[1])}, random));
    const double height = std::nearbyint(std::sqrt(area * ratio));
    const double width = std::nearbyint(std::sqrt(area / ratio));
    if (height < image.height && width < image.width) {
      Rect region{0, 0, static_cast<int>(width), static_cast<int>(height)};
      region.y = static_cast<int>(random.integer(0, image.height - region.height + 1));
      region.x = static_cast<int>(random.integer(0, image.width - region.width + 1));
      return region;
    }
  }
  return {};
}

void erase(View& view, double p, const RandomErasingOptions& options, Random& random) {
  if (!random.chance(p)) {
    return;
  }
  const Rect region = region_to_erase(view.size(), options, random);
  const std::ptrdiff_t channels = view.channels();
  check_fill(options.fill, view.channels());
  SmallDraws draws(random);
  for (int y = region.y; y < region.y + region.height; ++y) {
    std::uint8_t* levels = view.pixels().row(y).data() + region.x * channels;
    for (int x = 0; x < region.width; ++x, levels += channels) {
      for (std::ptrdiff_t channel = 0; channel < channels; ++channel) {
        levels[channel] =
            options.noise ? static_cast<std::uint8_t>(draws()) : options.fill.levels[channel];
      }
    }
  }
}

}  // namespace

GaussianNoise::GaussianNoise(double sigma, const GaussianNoiseOptions& options)
    : ImageOperation(gaussian_noise(sigma, options)) {}

SaltAndPepper::SaltAndPepper(double salt, double pepper)
    : ImageOperation(Step{Parameters("SaltAndPepper")
                              .number("salt", salt, {0, 1})
                              .number("pepper", pepper, {0, 1 - salt})
                              .text(),
                          true,
                          [=](View& view, Random& random) { sprinkle(view, salt, pepper, random); },
                          Effect::changes_levels}) {}

JpegNoise::JpegNoise(std::array<int, 2> quality)
    : ImageOperation(Step{Parameters("JpegNoise")
                              .range("quality", {1.0 * quality[0], 1.0 * quality[1]}, {1, 100})
                              .text(),
                          true,
                          [=](View& view, Random& random) {
                            compress(view,
                                     static_cast<int>(random.integer(quality[0], quality[1] + 1)));
                          },
                          Effect::changes_levels}) {}

RandomErasing::RandomErasing(double p, const RandomErasingOptions& options)
    : ImageOperation(Step{Parameters("RandomErasing")
                              .number("p", p, {0, 1})
                              .range("scale", options.scale, {0, 1}, RandomErasingOptions().scale)
                              .range("ratio", options.ratio, positive, RandomErasingOptions().ratio)
                              .fill({options.fill})
                              .flag("noise", options.noise)
                              .text(),
                          true,
                          [=](View& view, Random& random) { erase(view, p, options, random); },
                          Effect::changes_levels}) {}

}  // namespace stoker::image
