#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "stoker/data/operation.h"

/// Operations on every image field of a sample. One random draw moves them all, and with them
/// its masks, boxes and points.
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

/// A least and a greatest value.
using Range = std::array<double, 2>;

/// A range, or one number for how far it reaches on both sides of the value that changes nothing.
struct Spread {
  Spread(double reach = 0) : range{-reach, reach} {}  // NOLINT(google-explicit-constructor)
  Spread(double least, double greatest) : range{least, greatest}, is_relative(false) {}

  Range range;
  bool is_relative = true;
};

/// Masks always take the nearest pixel. Filters are Pillow's, which are antialiased when shrinking.
/// The two aliased ones are torchvision's with antialias=False.
enum class Interpolation : std::uint8_t {
  nearest,
  bilinear,
  bicubic,
  box,
  hamming,
  lanczos,
  bilinear_aliased,
  bicubic_aliased,
};

/// One level for all channels, or the levels of an RGB or RGBA image.
struct FillColor {
  FillColor(std::uint8_t level = 0)  // NOLINT(google-explicit-constructor)
      : levels{level, level, level, level} {}
  FillColor(std::uint8_t red, std::uint8_t green, std::uint8_t blue)
      : levels{red, green, blue, red}, channels(3) {}
  FillColor(std::uint8_t red, std::uint8_t green, std::uint8_t blue, std::uint8_t alpha)
      : levels{red, green, blue, alpha}, channels(4) {}

  /// A grey suits any number of channels.
  bool is_grey() const { return levels == FillColor(levels[0]).levels; }

  std::array<std::uint8_t, 4> levels;
  int channels = 1;
};

/// What pads the row 1 2 3 on its left, in images and masks: the fill, 1 1, 3 2, or 2 1.
enum class PaddingMode : std::uint8_t { constant, edge, reflect, symmetric };

struct Step;

/// A run of image operations that is carried out as one. The classes below only construct it.
class ImageOperation : public Operation {
 public:
  void apply(Sample& sample, Context& context) const override;
  std::string describe() const override;
  int random_stages() const override;
  OperationPointer fuse(const Operation& next) const override;

 protected:
  explicit ImageOperation(Step step);

 private:
  std::vector<std::shared_ptr<const Step>> steps_;
};

}  // namespace stoker::image
