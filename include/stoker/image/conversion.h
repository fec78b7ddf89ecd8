#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "stoker/image/operation.h"

/// From a file to pixels, and from pixels to a tensor.
namespace stoker::image {

enum class Color : std::uint8_t {
  rgb,
  /// One channel: the luma of ITU-R 601, as in Pillow.
  grey,
  /// One channel for a grey image, three for a coloured one, and all of one that has more bands.
  /// The other two refuse such an image.
  keep,
};

struct DecodeOptions {
  Color color = Color::rgb;
  /// Turns images upright by the orientation in their metadata.
  bool orient = true;
  /// By default an image keeps its file's type. uint8 reduces 16-bit levels, and uint16 stretches
  /// 8-bit ones to 0..65535. Operations on colour and noise take only uint8.
  std::optional<DType> dtype = std::nullopt;
  /// Lets a JPEG be decoded at a half, a quarter or an eighth of its size, if the resize that comes
  /// next shrinks its crop at least that much. It is faster, and gives slightly other pixels.
  bool dct_scaling = false;
};

/// Chooses how images are decoded. It is needed only to change the defaults, and comes first.
class Decode : public ImageOperation {
 public:
  explicit Decode(const DecodeOptions& options = {});
};

struct ToTensorOptions {
  /// float32, or uint8 to keep the levels 0..255 and normalize elsewhere.
  DType dtype = DType::float32;
  bool channels_last = false;
};

/// Gives channels x height x width. As float32 a value is (level / 255 - mean) / std, where `mean`
/// and `std` hold one number for all channels, or one for each; uint16 is divided by 65535, and
/// other types by nothing. Masks of whole numbers become int64.
class ToTensor : public ImageOperation {
 public:
  explicit ToTensor(const ToTensorOptions& options = {});
  ToTensor(const std::vector<double>& mean, const std::vector<double>& std,
           const ToTensorOptions& options = {});
};

struct StandardizeOptions {
  bool per_channel = false;
  /// Scales the least and greatest value to 0 and 1 instead.
  bool min_max = false;
};

/// After ToTensor, gives each image a mean of 0 and a deviation of 1. A flat image becomes zeros.
class Standardize : public Operation {
 public:
  explicit Standardize(const StandardizeOptions& options = {}) : options_(options) {}

  void apply(Sample& sample, Context& context) const override;
  std::string describe() const override;

 private:
  StandardizeOptions options_;
};

/// The channel statistics of ImageNet, which most pretrained models expect.
inline const std::vector<double> imagenet_mean = {0.485, 0.456, 0.406};
inline const std::vector<double> imagenet_std = {0.229, 0.224, 0.225};

}  // namespace stoker::image
