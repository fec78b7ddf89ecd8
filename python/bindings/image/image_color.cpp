#include "image/operations.h"

namespace stoker::python {
namespace {

using Triple = std::array<double, 3>;
using OptionalNames = const std::optional<std::vector<std::string>>&;

void bind_tones(nb::module_& module) {
  bind_operation(
      module, "ColorJitter",
      R"(Changes brightness, contrast, saturation and hue, in random order.

Args:
    brightness, contrast, saturation: A range of factors, or how far it reaches from 1.
    hue: A range of shares of the colour circle, or how far it reaches from 0, up to 0.5.

Example:
    >>> augmented = flow.map(image.ColorJitter(0.4, 0.4, 0.4, 0.1)))",
      +[](SpreadArgument brightness, SpreadArgument contrast, SpreadArgument saturation,
          SpreadArgument hue) {
        return image::ColorJitter(
            {spread_of(brightness), spread_of(contrast), spread_of(saturation), spread_of(hue)});
      },
      "brightness"_a = 0, "contrast"_a = 0, "saturation"_a = 0, "hue"_a = 0);
  bind_operation(
      module, "RandomGamma", R"(Raises levels, on the 0..1 scale, to a random power.

Args:
    gamma: A range of powers, or how far it reaches from 1.

Example:
    >>> augmented = flow.map(image.RandomGamma(0.3)))",
      +[](SpreadArgument gamma) { return image::RandomGamma(spread_of(gamma)); }, "gamma"_a);
  bind_operation(
      module, "Lighting",
      R"(Adds AlexNet's PCA lighting noise.

Args:
    std: The standard deviation of the factor of each principal component of colour.
    eigenvalues, eigenvectors: The components, a vector in each column. By default ImageNet's.

Example:
    >>> augmented = flow.map(image.Lighting(0.1)))",
      +[](double deviation, std::optional<Triple> values,
          std::optional<std::array<Triple, 3>> vectors) {
        const image::LightingOptions usual;
        return image::Lighting(
            deviation, {values.value_or(usual.eigenvalues), vectors.value_or(usual.eigenvectors)});
      },
      "std"_a = 0.1, nb::kw_only(), "eigenvalues"_a = nb::none(), "eigenvectors"_a = nb::none());
  bind_operation(
      module, "Grayscale", R"(Converts images to grayscale.

Args:
    channels: 1, or 3 equal ones.

Example:
    >>> grey = flow.map(image.Grayscale(3)))",
      +[](int channels) { return image::Grayscale(channels); }, "channels"_a = 1);
  bind_operation(
      module, "GaussianBlur", R"(Blurs with a Gaussian kernel.

Args:
    kernel_size: Its side, which is odd.
    sigma: Its standard deviation, or a range to draw that from.

Example:
    >>> augmented = flow.map(image.GaussianBlur(23, (0.1, 2.0))))",
      +[](int kernel_size, SpreadArgument sigma) {
        const image::Range range = spread_of(sigma).range;  // One number is that very sigma.
        return image::GaussianBlur(kernel_size, {range[sigma.index() == 0 ? 1 : 0], range[1]});
      },
      "kernel_size"_a, "sigma"_a = as_tuple({0.1, 2.0}));
}

void bind_noise(nb::module_& module) {
  bind_operation(
      module, "GaussianNoise", R"(Adds normal noise to every level.

Args:
    sigma: Its standard deviation, on the 0..1 scale.

Example:
    >>> noisy = flow.map(image.GaussianNoise(0.05)))",
      +[](double sigma) { return image::GaussianNoise(sigma); }, "sigma"_a = 0.1);
  bind_operation(
      module, "SaltAndPepper", R"(Turns random pixels white and black.

Args:
    salt, pepper: The shares of the pixels that turn white, and black.

Example:
    >>> noisy = flow.map(image.SaltAndPepper(0.01, 0.01)))",
      +[](double salt, double pepper) { return image::SaltAndPepper(salt, pepper); },
      "salt"_a = 0.05, "pepper"_a = 0.05);
  bind_operation(
      module, "JpegNoise",
      R"(Adds JPEG compression artifacts, by saving and loading again.

Args:
    quality: The least and greatest quality, both included.

Example:
    >>> noisy = flow.map(image.JpegNoise((30, 90))))",
      +[](std::array<int, 2> quality) { return image::JpegNoise(quality); },
      "quality"_a = nb::make_tuple(40, 100));
  const image::RandomErasingOptions usual;
  bind_operation(
      module, "RandomErasing",
      R"(Blanks out a random rectangle, as Cutout does. It comes before ToTensor.

Args:
    p: The probability.
    scale, ratio: The ranges of its share of the area, and of its height over its width.
    fill, noise: It gets the level `fill`, or with `noise` random levels.

Example:
    >>> augmented = flow.map(image.RandomErasing(0.25, noise=True)))",
      +[](double p, Pair scale, Pair ratio, std::uint8_t fill, bool noise) {
        return image::RandomErasing(p, {scale, ratio, fill, noise});
      },
      "p"_a = 0.5, nb::kw_only(), "scale"_a = as_tuple(usual.scale),
      "ratio"_a = as_tuple(usual.ratio), "fill"_a = 0, "noise"_a = false);
}

image::PolicyOptions policy_options(int bins, Text interpolation, std::uint8_t fill,
                                    double mask_fill, OptionalNames operations) {
  return {bins, interpolation_of(interpolation), fill, mask_fill,
          operations.value_or(std::vector<std::string>())};
}

void bind_policies(nb::module_& module) {
  const int bins = image::PolicyOptions().num_magnitude_bins;
  bind_operation(
      module, "RandAugment",
      R"(Applies several random augmentations of one magnitude.

Args:
    num_ops: How many.
    magnitude, num_magnitude_bins: Their strength, on a scale of so many steps.
    interpolation: "nearest" or "bilinear".
    fill, mask_fill: The level, and the mask value, of what lay outside the image.
    operations: Those to choose from, by torchvision's names. By default all.

Example:
    >>> augmented = flow.map(image.RandAugment(2, 9)))",
      +[](int count, int magnitude, int bin_count, Text interpolation, std::uint8_t fill,
          double mask_fill, OptionalNames operations) {
        return image::RandAugment(
            count, magnitude,
            policy_options(bin_count, interpolation, fill, mask_fill, operations));
      },
      "num_ops"_a = 2, "magnitude"_a = 9, nb::kw_only(), "num_magnitude_bins"_a = bins,
      "interpolation"_a = "nearest", "fill"_a = 0, "mask_fill"_a = 0, "operations"_a = nb::none());
  bind_operation(
      module, "TrivialAugment",
      R"(Applies one random augmentation of a random magnitude, in the wide ranges.

Args:
    num_magnitude_bins, interpolation, fill, mask_fill, operations: As for `RandAugment`.

Example:
    >>> augmented = flow.map(image.TrivialAugment()))",
      +[](int bin_count, Text interpolation, std::uint8_t fill, double mask_fill,
          OptionalNames operations) {
        return image::TrivialAugment(
            policy_options(bin_count, interpolation, fill, mask_fill, operations));
      },
      nb::kw_only(), "num_magnitude_bins"_a = bins, "interpolation"_a = "nearest", "fill"_a = 0,
      "mask_fill"_a = 0, "operations"_a = nb::none());
}

}  // namespace

void bind_color(nb::module_& module) {
  bind_tones(module);
  bind_noise(module);
  bind_policies(module);
}

}  // namespace stoker::python
