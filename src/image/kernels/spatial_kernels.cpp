#include <algorithm>
#include <bit>
#include <cstring>

#include "image/kernels/borders.h"
#include "image/kernels/kernels.h"
#include "image/pixels.h"

// Highway includes this file once for each instruction set.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "image/kernels/spatial_kernels.cpp"
#include <hwy/foreach_target.h>

#include <hwy/highway.h>

#include "image/kernels/level_vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace stoker::image::HWY_NAMESPACE {

/// A copy with `margin` mirrored columns on both sides, and room to load a vector anywhere.
Pixels with_margins(const Pixels& input, int margin) {
  thread_local Scratch<std::uint8_t> scratch;
  const auto [height, width] = input.size;
  const std::ptrdiff_t channels = input.channels;
  const std::ptrdiff_t stride = (width + 2 * margin) * channels;
  std::uint8_t* copy = scratch.get(stride * height + max_lanes);
  for (int y = 0; y < height; ++y) {
    std::uint8_t* row = copy + y * stride + margin * channels;
    std::copy_n(input.at(0, y), width * channels, row);
    for (int step = 1; step <= margin; ++step) {
      for (const int x : {-step, width - 1 + step}) {
        std::copy_n(input.at(folded(x, width, PaddingMode::reflect), y), channels,
                    row + x * channels);
      }
    }
  }
  return {copy, {height, width + 2 * margin}, input.channels, stride};
}

void convolve(const Pixels& input, const Convolution& convolution, std::uint8_t* output) {
  const FloatTag floats;
  const std::span<const float> taps = convolution.taps;
  const int margin = static_cast<int>(taps.size() / 2);
  const std::span<const float> down =
      convolution.vertical_taps.empty() ? taps : convolution.vertical_taps;
  const int above = static_cast<int>(down.size() / 2);
  const Pixels wide = with_margins(input, margin);
  const std::size_t length = input.stride;
  thread_local Scratch<float> sum_memory;
  thread_local Scratch<std::uint8_t> line_memory;
  float* sums = sum_memory.get(wide.stride + 2 * max_lanes);
  std::uint8_t* line = line_memory.get(length + max_lanes);
  for (int y = 0; y < input.size.height; ++y) {
    std::fill_n(sums, wide.stride + 2 * max_lanes, 0);
    for (int tap = 0; tap < std::ssize(down); ++tap) {
      const std::uint8_t* row =
          wide.at(0, folded(y + tap - above, input.size.height, PaddingMode::reflect));
      for (std::ptrdiff_t at = 0; at < wide.stride; at += hn::Lanes(floats)) {
        const Floats part = hn::Mul(load_floats(row + at), all(down[tap]));
        hn::StoreU(hn::Add(hn::LoadU(floats, sums + at), part), floats, sums + at);
      }
    }
    for (std::size_t at = 0; at < length; at += hn::Lanes(floats)) {
      Floats sum = all(0);
      for (std::size_t tap = 0; tap < taps.size(); ++tap) {
        sum = hn::Add(sum,
                      hn::Mul(hn::LoadU(floats, sums + at + tap * input.channels), all(taps[tap])));
      }
      const Floats level = load_floats(wide.at(margin, y) + at);
      sum = hn::Add(hn::Mul(sum, all(convolution.gain)), hn::Mul(level, all(convolution.own)));
      hn::StoreU(to_levels(hn::Add(sum, all(convolution.offset))), LevelTag(), line + at);
    }
    std::copy_n(line, length, output + y * length);
  }
}

/// An image with a word for each pixel, inside a frame of the fill. All that lies outside the image
/// is clamped onto that, so sampling needs no masks.
class Framed {
 public:
  Framed(const Pixels& input, const FillColor& fill)
      : size_(input.size), stride_(input.size.width + 3) {
    thread_local Scratch<std::int32_t> scratch;
    const std::size_t count = static_cast<std::size_t>(stride_) * (size_.height + 3);
    std::int32_t* words = scratch.get(count);
    std::fill_n(words, count, std::bit_cast<std::int32_t>(fill.levels));
    const int width = size_.width;
    const int channels = input.channels;
    for (int y = 0; y < size_.height; ++y) {
      // A word takes the start of the next pixels along, which is never looked at.
      std::int32_t* row = words + static_cast<std::ptrdiff_t>(y + 1) * stride_ + 1;
      const std::uint8_t* pixel = input.at(0, y);
      const int whole_words = std::max(width - max_channels, 0);
      for (int x = 0; x < whole_words; ++x, pixel += channels) {
        std::memcpy(row + x, pixel, sizeof(std::int32_t));
      }
      for (int x = whole_words; x < width; ++x, pixel += channels) {
        std::memcpy(row + x, pixel, channels);
      }
    }
    words_ = words;
  }

  HWY_INLINE hn::Vec<WordTag> nearest(Floats x, Floats y) const {
    return hn::GatherIndex(WordTag(), words_,
                           index_of(within(x, 1, size_.width), within(y, 1, size_.height)));
  }

  HWY_INLINE hn::Vec<WordTag> bilinear(Floats x, Floats y, int channels) const {
    const WordTag words;
    x = within(x, 0.5F, size_.width);
    y = within(y, 0.5F, size_.height);
    const auto index = index_of(x, y);
    const Floats right = hn::Sub(x, hn::ConvertTo(FloatTag(), hn::ConvertTo(words, x)));
    const Floats down = hn::Sub(y, hn::ConvertTo(FloatTag(), hn::ConvertTo(words, y)));
    const auto top_left = hn::GatherIndex(words, words_, index);
    const auto top_right = hn::GatherIndex(words, words_ + 1, index);
    const auto bottom_left = hn::GatherIndex(words, words_ + stride_, index);
    const auto bottom_right = hn::GatherIndex(words, words_ + stride_ + 1, index);
    auto result = hn::Zero(words);
    for (int shift = 0; shift < 8 * channels; shift += 8) {
      const Floats top = between(level(top_left, shift), level(top_right, shift), right);
      const Floats bottom = between(level(bottom_left, shift), level(bottom_right, shift), right);
      const auto rounded = hn::ConvertTo(words, hn::Add(between(top, bottom, down), all(0.5F)));
      result = hn::Or(result, hn::ShiftLeftSame(rounded, shift));
    }
    return result;
  }

 private:
  static HWY_INLINE Floats within(Floats at, float offset, int length) {
    return hn::Min(hn::Max(hn::Add(at, all(offset)), all(0)), all(static_cast<float>(length + 1)));
  }
  static HWY_INLINE Floats level(hn::Vec<WordTag> pixels, int shift) {
    return hn::ConvertTo(FloatTag(),
                         hn::And(hn::ShiftRightSame(pixels, shift), hn::Set(WordTag(), 255)));
  }
  static HWY_INLINE Floats between(Floats from, Floats to, Floats share) {
    return hn::Add(from, hn::Mul(hn::Sub(to, from), share));
  }
  HWY_INLINE hn::Vec<WordTag> index_of(Floats x, Floats y) const {
    const WordTag words;
    return hn::Add(hn::Mul(hn::ConvertTo(words, y), hn::Set(words, stride_)),
                   hn::ConvertTo(words, x));
  }

  Size size_;
  int stride_;
  const std::int32_t* words_ = nullptr;
};

void warp(const Pixels& input, const Affine& back, Size size, bool is_bilinear,
          const FillColor& fill, std::uint8_t* output) {
  const Framed framed(input, fill);
  const std::size_t length = static_cast<std::size_t>(size.width) * input.channels;
  thread_local Scratch<std::int32_t> word_memory;
  thread_local Scratch<std::uint8_t> line_memory;
  std::int32_t* words = word_memory.get(size.width + max_lanes);
  std::uint8_t* line = line_memory.get(length + sizeof(std::int32_t));
  for (int row = 0; row < size.height; ++row) {
    const Point start = back({0.5, row + 0.5});
    for (int column = 0; column < size.width; column += hn::Lanes(FloatTag())) {
      const Floats columns = hn::Add(hn::Iota(FloatTag(), 0), all(static_cast<float>(column)));
      const Floats x = hn::Add(hn::Mul(columns, all(back.xx)), all(start.x));
      const Floats y = hn::Add(hn::Mul(columns, all(back.yx)), all(start.y));
      hn::StoreU(is_bilinear ? framed.bilinear(x, y, input.channels) : framed.nearest(x, y),
                 WordTag(), words + column);
    }
    for (std::ptrdiff_t column = 0, channels = input.channels; column < size.width; ++column) {
      std::memcpy(line + column * channels, words + column, sizeof(std::int32_t));
    }
    std::copy_n(line, length, output + row * length);
  }
}

}  // namespace stoker::image::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace stoker::image {

HWY_EXPORT(convolve);
HWY_EXPORT(warp);

Array convolved(const Array& pixels, const Convolution& convolution) {
  Array output(pixels.type());
  HWY_DYNAMIC_DISPATCH(convolve)(pixels_of(pixels), convolution, output.data());
  return output;
}

Array warped(const Array& pixels, const Affine& back, Size size, Interpolation interpolation,
             const FillColor& fill) {
  const Pixels input = pixels_of(pixels);
  check_fill(fill, input.channels);
  if (interpolation == Interpolation::bicubic) {
    return warped_bicubic(pixels, back, size, fill);
  }
  Array output({DType::uint8, {size.height, size.width, input.channels}});
  const bool is_bilinear = interpolation == Interpolation::bilinear;
  HWY_DYNAMIC_DISPATCH(warp)(input, back, size, is_bilinear, fill, output.data());
  return output;
}

}  // namespace stoker::image
#endif
