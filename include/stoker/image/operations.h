#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "stoker/data/operation.h"

/// Operations on every image field of a sample. One random draw moves them all.
///
/// They take encoded images, or uint8 arrays of height x width x channels (1 to 4). An array of
/// height x width is a grey image, and is widened to RGB as a grey file is. Parameters mean what
/// they do in torchvision. Neighbouring operations fuse: only the pixels that reach the result are
/// decoded, and they are resized, flipped and normalized in one pass.
namespace stoker::image {

struct Size {
  Size() = default;
  /// A square.
  Size(int side) : height(side), width(side) {}  // NOLINT(google-explicit-constructor)
  Size(int rows, int columns) : height(rows), width(columns) {}

  bool operator==(const Size&) const = default;

  int height = 0;
  int width = 0;
};

class Step;

/// A run of image operations that is carried out as one. The classes below only construct it.
class ImageOperation : public Operation {
 public:
  void apply(Sample& sample, Context& context) const override;
  std::string describe() const override;
  int random_stages() const override;
  OperationPointer fuse(const Operation& next) const override;

 protected:
  explicit ImageOperation(std::shared_ptr<const Step> step) : steps_{std::move(step)} {}

 private:
  std::vector<std::shared_ptr<const Step>> steps_;
};

enum class Color : std::uint8_t {
  rgb,
  /// One channel: the luma of ITU-R 601, as in Pillow.
  grey,
  /// One channel for a grey image, and three for any other.
  keep,
};

struct DecodeOptions {
  Color color = Color::rgb;
  /// Turns images upright by their EXIF orientation.
  bool orient = true;
};

/// Chooses how images are decoded. It is needed only to change the defaults, and comes first.
class Decode : public ImageOperation {
 public:
  explicit Decode(const DecodeOptions& options = {});
};

/// Antialiased bilinear resizing.
class Resize : public ImageOperation {
 public:
  /// Scales the shorter side to this length and keeps the proportions.
  explicit Resize(int shorter_side);
  Resize(int height, int width);
};

/// Cuts out the middle. An image that is too small is padded with zeros.
class CenterCrop : public ImageOperation {
 public:
  explicit CenterCrop(Size size);
};

struct RandomCropOptions {
  /// Pixels added on each side before cropping.
  int padding = 0;
  /// Pads an image that is still too small, which is otherwise an error.
  bool pad_if_needed = false;
  std::uint8_t fill = 0;
};

class RandomCrop : public ImageOperation {
 public:
  explicit RandomCrop(Size size, const RandomCropOptions& options = {});
};

struct RandomResizedCropOptions {
  /// The least and greatest share of the image's area.
  std::array<double, 2> scale = {0.08, 1.0};
  /// The least and greatest width over height.
  std::array<double, 2> ratio = {3.0 / 4.0, 4.0 / 3.0};
};

/// Cuts out a region of random area and shape, and resizes it.
class RandomResizedCrop : public ImageOperation {
 public:
  explicit RandomResizedCrop(Size size, const RandomResizedCropOptions& options = {});
};

struct RandomFlipOptions {
  /// The probability of flipping.
  double p = 0.5;
  /// Swaps top and bottom in place of left and right.
  bool vertical = false;
};

class RandomFlip : public ImageOperation {
 public:
  explicit RandomFlip(const RandomFlipOptions& options = {});
};

struct ToTensorOptions {
  /// float32, or uint8 to keep the levels 0..255 and normalize elsewhere.
  DType dtype = DType::float32;
  bool channels_last = false;
};

/// Gives channels x height x width. As float32 a value is (level / 255 - mean) / std, where `mean`
/// and `std` hold one number for all channels, or one for each.
class ToTensor : public ImageOperation {
 public:
  explicit ToTensor(const ToTensorOptions& options = {});
  ToTensor(const std::vector<double>& mean, const std::vector<double>& std,
           const ToTensorOptions& options = {});
};

/// The channel statistics of ImageNet, which most pretrained models expect.
inline const std::vector<double> imagenet_mean = {0.485, 0.456, 0.406};
inline const std::vector<double> imagenet_std = {0.229, 0.224, 0.225};

}  // namespace stoker::image
