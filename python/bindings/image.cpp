#include <nanobind/stl/array.h>
#include <nanobind/stl/variant.h>

#include "arrays.h"
#include "base/bytes.h"
#include "base/text.h"
#include "choices.h"
#include "parts.h"
#include "stoker/image/codec.h"
#include "stoker/image/operations.h"

namespace stoker::python {
namespace {

using Pair = std::array<double, 2>;
/// A side, or height and width.
using SizeArgument = std::variant<int, std::array<int, 2>>;
/// One number for all channels, or one for each.
using PerChannel = std::optional<std::variant<double, std::vector<double>>>;

image::Size size_of(const SizeArgument& size) {
  if (const int* side = std::get_if<int>(&size)) {
    return *side;
  }
  return {std::get<1>(size)[0], std::get<1>(size)[1]};
}

std::vector<double> values_of(const PerChannel& values, double otherwise) {
  if (!values) {
    return {otherwise};
  }
  const double* single = std::get_if<double>(&*values);
  return single == nullptr ? std::get<1>(*values) : std::vector{*single};
}

/// Binds a class whose constructor, in Python, is `make`.
template <typename T, typename... Parameters, typename... Extras>
void bind_operation(nb::module_& module, const char* name, const char* help,
                    T (*make)(Parameters...), const Extras&... extras) {
  nb::class_<T, Operation>(module, name, help, nb::is_final())
      .def(
          "__init__", [make](T* self, Parameters... values) { new (self) T(make(values...)); },
          extras...);
}

void bind_geometry(nb::module_& module) {
  bind_operation(
      module, "Resize",
      "Antialiased bilinear resizing: of the shorter side to `size`, or to (height, width).",
      +[](const SizeArgument& size) {
        const image::Size sides = size_of(size);
        return size.index() == 0 ? image::Resize(sides.height)
                                 : image::Resize(sides.height, sides.width);
      },
      "size"_a);
  bind_operation(
      module, "CenterCrop", "Cuts out the middle. An image that is too small is padded with zeros.",
      +[](const SizeArgument& size) { return image::CenterCrop(size_of(size)); }, "size"_a);
  bind_operation(
      module, "RandomCrop",
      "Cuts out a random region, after adding `padding` pixels of `fill` on each side.",
      +[](const SizeArgument& size, int padding, bool pad_if_needed, std::uint8_t fill) {
        return image::RandomCrop(size_of(size), {padding, pad_if_needed, fill});
      },
      "size"_a, nb::kw_only(), "padding"_a = 0, "pad_if_needed"_a = false, "fill"_a = 0);
  const image::RandomResizedCropOptions usual;
  bind_operation(
      module, "RandomResizedCrop",
      "Cuts out a random share of the area (`scale`) with a random width over height (`ratio`),\n"
      "and resizes it.",
      +[](const SizeArgument& size, Pair scale, Pair ratio) {
        return image::RandomResizedCrop(size_of(size), {scale, ratio});
      },
      "size"_a, nb::kw_only(), "scale"_a = nb::make_tuple(usual.scale[0], usual.scale[1]),
      "ratio"_a = nb::make_tuple(usual.ratio[0], usual.ratio[1]));
  bind_operation(
      module, "RandomFlip", "With probability `p`, swaps left and right, or top and bottom.",
      +[](double p, bool vertical) {
        return image::RandomFlip({p, vertical});
      },
      "p"_a = image::RandomFlipOptions().p, nb::kw_only(), "vertical"_a = false);
}

image::ToTensor make_to_tensor(const PerChannel& mean, const PerChannel& deviation,
                               nb::handle dtype, bool channels_last) {
  const std::string name = from_str(call(from_package("_values", "name_of_dtype"), dtype));
  const image::ToTensorOptions options{
      choose<DType>("dtype", name, {{"float32", DType::float32}, {"uint8", DType::uint8}}),
      channels_last};
  return mean || deviation ? image::ToTensor(values_of(mean, 0), values_of(deviation, 1), options)
                           : image::ToTensor(options);
}

void bind_conversions(nb::module_& module) {
  bind_operation(
      module, "Decode",
      "Chooses how images are decoded. It is needed only to change the defaults, and comes first.\n"
      "`color` is 'rgb', 'grey' or 'keep'; `orient` turns images upright by their EXIF data.",
      +[](const std::string& color, bool orient) {
        using image::Color;
        return image::Decode(
            {choose<Color>("color", color,
                           {{"rgb", Color::rgb}, {"grey", Color::grey}, {"keep", Color::keep}}),
             orient});
      },
      nb::kw_only(), "color"_a = "rgb", "orient"_a = true);
  bind_operation(module, "ToTensor",
                 "Gives channels x height x width: (level / 255 - mean) / std as float32, or the\n"
                 "levels themselves as uint8.",
                 make_to_tensor, "mean"_a = nb::none(), "std"_a = nb::none(), nb::kw_only(),
                 "dtype"_a = "float32", "channels_last"_a = false);
}

Array decode(const EncodedImage& image) {
  const WithoutGil released;
  return image.file->decode();
}

void bind_files(nb::module_& module) {
  const auto contents = [](const EncodedImage& self) {
    return to_bytes(text_of(self.file->bytes()));
  };
  const auto from_bytes = [](const nb::bytes& data) {
    return EncodedImage{image::from_bytes(std::string_view(data.c_str(), data.size()))};
  };
  nb::class_<EncodedImage>(module, "Encoded", "An image file that is decoded when it is needed.")
      .def("tobytes", contents, "The file's contents.")
      .def(
          "decode",
          [](const EncodedImage& self) { return nb::borrow<nb::any>(to_numpy(decode(self))); },
          "The pixels, upright, as uint8 of height x width x 3.")
      .def("__getstate__", contents)
      .def("__setstate__",
           [=](EncodedImage* self, const nb::bytes& data) {
             new (self) EncodedImage(from_bytes(data));
           })
      .def("__repr__", [](const EncodedImage& self) {
        return "<Encoded image of " + format_bytes(std::ssize(self.file->bytes())) + ">";
      });
  module.def("from_bytes", from_bytes, "data"_a,
             "A JPEG or PNG file's contents, as the value of an image field.");
  module.def(
      "from_file",
      [](const std::filesystem::path& path) { return EncodedImage{image::from_file(path)}; },
      "path"_a, ReleasesGil(), "A JPEG or PNG file, as the value of an image field.");
  module.def(
      "encode_png", [](nb::handle pixels) { return to_bytes(image::encode_png(view_of(pixels))); },
      "pixels"_a, "The PNG file of a uint8 array of height x width x 1, 3 or 4 channels.");
}

}  // namespace

void bind_image(nb::module_& module) {
  bind_geometry(module);
  bind_conversions(module);
  bind_files(module);
  module.attr("imagenet_mean") = nb::tuple(nb::cast(image::imagenet_mean));
  module.attr("imagenet_std") = nb::tuple(nb::cast(image::imagenet_std));
}

}  // namespace stoker::python
