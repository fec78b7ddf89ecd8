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

/// Masks always take the nearest pixel. Shrinking is antialiased, except with `nearest`.
enum class Interpolation : std::uint8_t { nearest, bilinear, bicubic };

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
