#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "base/memory/sanitizer.h"
#include "base/numbers.h"
#include "stoker/image/operation.h"

namespace stoker::image {

/// Of an image that the SIMD kernels take.
inline constexpr int max_channels = 4;

using Rgb = std::array<std::uint8_t, 3>;

/// Pixel edges lie on integers: a rectangle covers x <= column < x + width.
struct Rect {
  int x = 0;
  int y = 0;
  int width = 0;
  int height = 0;

  bool operator==(const Rect&) const = default;
};

inline Rect whole(Size size) { return {0, 0, size.width, size.height}; }

/// With one pixel for each square of `reduction` pixels, whole or not.
inline Size reduced(Size size, int reduction) {
  return {divide_up(size.height, reduction), divide_up(size.width, reduction)};
}

/// A borrowed window on interleaved 8-bit pixels.
struct Pixels {
  const std::uint8_t* data = nullptr;
  Size size;
  int channels = 0;
  /// Bytes from one row to the next.
  std::ptrdiff_t stride = 0;

  const std::uint8_t* at(int x, int y) const {
    return data + y * stride + std::ptrdiff_t{x} * channels;
  }
  Pixels part(const Rect& rect) const {
    return {at(rect.x, rect.y), {rect.height, rect.width}, channels, stride};
  }
};

/// Makes the rows of an image when they are asked for, so that they can be used while they are in
/// the cache. It is quickest if they are asked for in order, upwards or downwards.
class RowSource {
 public:
  /// So many bytes after a row may be overwritten.
  static constexpr std::ptrdiff_t slack = 192;

  virtual void read(int y, std::uint8_t* row) = 0;
  /// All rows, in this thread's scratch memory.
  Pixels read_all(Size size, int channels);

 protected:
  ~RowSource() = default;
};

/// Working memory that grows to the largest request and is then reused. Keep one per thread and
/// purpose. A request may discard what the last one held.
template <typename T>
class Scratch {
 public:
  T* get(std::size_t count) {
    if (memory_.size() < count) {
      memory_ = {};
      memory_.resize(count + count / 4);
    }
    mark_used(memory_.data(), count * sizeof(T), memory_.size() * sizeof(T));
    return memory_.data();
  }

 private:
  std::vector<T> memory_;
};

/// Throws DataError if an image of this size is empty or beyond the limit of 2^29 pixels, so that
/// a damaged header cannot take all memory.
Size checked_size(std::int64_t height, std::int64_t width);

/// ITU-R 601 with 16-bit weights that add up to one, so that a grey pixel keeps its level.
inline constexpr std::array<unsigned, 3> luma_weights = {19595, 38470, 7471};

template <typename Level>
Level luma(const Level* rgb) {
  return (luma_weights[0] * rgb[0] + luma_weights[1] * rgb[1] + luma_weights[2] * rgb[2] +
          32768U) >>
         16;
}

/// Whether images of this type have levels from black to white. Other types hold measurements.
inline bool has_levels(DType dtype) { return dtype == DType::uint8 || dtype == DType::uint16; }

/// An array as height x width x channels. Throws DataError if it is no image.
Array as_image(const Array& array);

/// The array of a sample's image field. Throws DataError if it may well have its channels first.
const Array& with_channels_last(const Array& array);

/// The pixels of a uint8 array of height x width, or height x width x channels (1 to 4).
Pixels pixels_of(const Array& array);

/// The same pixels as grey (1 channel) or RGB (3), in this thread's scratch memory if they have to
/// change. Alpha is dropped.
Pixels with_channels(const Pixels& pixels, int channels);

}  // namespace stoker::image
