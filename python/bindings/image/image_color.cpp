#include "image/operations.h"

namespace stoker::python {
namespace {

using Triple = std::array<double, 3>;
using OptionalNames = const std::optional<std::vector<std::string>>&;

void bind_tones(nb::module_& module) {
  bind_operation(
      module, "ColorJitter",
      "Changes what is asked for, in random order. Each is a range, or how far one reaches: of\n"
      "factors around 1, or for `hue` of shares of the colour circle, up to 0.5.",
      +[](SpreadArgument brightness, SpreadArgument contrast, SpreadArgument saturation,
          SpreadArgument hue) {
        return image::ColorJitter(
            {spread_of(brightness), spread_of(contrast), spread_of(saturation), spread_of(hue)});
      },
      "brightness"_a = 0, "contrast"_a = 0, "saturation"_a = 0, "hue"_a = 0);
  bind_operation(
      module, "RandomGamma", "Raises levels, on the 0..1 scale, to a random power around 1.",
      +[](SpreadArgument gamma) { return image::RandomGamma(spread_of(gamma)); }, "gamma"_a);
  bind_operation(
      module, "Lighting",
      "AlexNet's lighting noise: adds each principal component of colour, by default ImageNet's,\n"
      "times a normal draw of deviation `std`. `eigenvectors` has one in each column.",
      +[](double deviation, std::optional<Triple> values,
          std::optional<std::array<Triple, 3>> vectors) {
        const image::LightingOptions usual;
        return image::Lighting(
            deviation, {values.value_or(usual.eigenvalues), vectors.value_or(usual.eigenvectors)});
      },
      "std"_a = 0.1, nb::kw_only(), "eigenvalues"_a = nb::none(), "eigenvectors"_a = nb::none());
  bind_operation(
      module, "Grayscale", "Gives 1 channel, or 3 equal ones.",
      +[](int channels) { return image::Grayscale(channels); }, "channels"_a = 1);
  bind_operation(
      module, "GaussianBlur", "Blurs with a random `sigma`. `kernel_size` is odd.",
      +[](int kernel_size, SpreadArgument sigma) {
        const image::Range range = spread_of(sigma).range;  // One number is that very sigma.
        return image::GaussianBlur(kernel_size, {range[sigma.index() == 0 ? 1 : 0], range[1]});
      },
      "kernel_size"_a, "sigma"_a = as_tuple({0.1, 2.0}));
}

void bind_noise(nb::module_& module) {
  bind_operation(
      module, "GaussianNoise", "Adds normal noise to every level. `sigma` is on the 0..1 scale.",
      +[](double sigma) { return image::GaussianNoise(sigma); }, "sigma"_a = 0.1);
  bind_operation(
      module, "SaltAndPepper", "Turns these shares of the pixels white and black.",
      +[](double salt, double pepper) { return image::SaltAndPepper(salt, pepper); },
      "salt"_a = 0.05, "pepper"_a = 0.05);
  bind_operation(
      module, "JpegNoise",
      "Saves as JPEG at a random quality, both ends included, and loads again.",
      +[](std::array<int, 2> quality) { return image::JpegNoise(quality); },
      "quality"_a = nb::make_tuple(40, 100));
  const image::RandomErasingOptions usual;
  bind_operation(
      module, "RandomErasing",
      "With probability `p`, sets a rectangle to `fill` or to `noise`. `scale` is its share of "
      "the\n"
      "area, and `ratio` its height over its width. It comes before ToTensor.",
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
      "`num_ops` random changes of one `magnitude`. `operations` limits them, by torchvision's "
      "names.",
      +[](int count, int magnitude, int bin_count, Text interpolation, std::uint8_t fill,
          double mask_fill, OptionalNames operations) {
        return image::RandAugment(
            count, magnitude,
            policy_options(bin_count, interpolation, fill, mask_fill, operations));
      },
      "num_ops"_a = 2, "magnitude"_a = 9, nb::kw_only(), "num_magnitude_bins"_a = bins,
      "interpolation"_a = "nearest", "fill"_a = 0, "mask_fill"_a = 0, "operations"_a = nb::none());
  bind_operation(
      module, "TrivialAugment", "One random change of a random magnitude, in the wide ranges.",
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
