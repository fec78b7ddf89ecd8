#include "image/kernels/kernels.h"

// Highway includes this file once for each instruction set.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "image/kernels/color_kernels.cpp"
#include <hwy/foreach_target.h>

#include <hwy/highway.h>

#include "image/kernels/level_vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace stoker::image::HWY_NAMESPACE {

HWY_INLINE void load_rgb(const std::uint8_t* pixels, Floats& red, Floats& green, Floats& blue) {
  auto first = hn::Zero(LevelTag());
  auto second = first;
  auto third = first;
  hn::LoadInterleaved3(LevelTag(), pixels, first, second, third);
  red = to_floats(first);
  green = to_floats(second);
  blue = to_floats(third);
}

/// `change` gets red, green and blue by reference.
template <typename Change>
HWY_INLINE void change_colors(std::span<std::uint8_t> bytes, const Change& change) {
  for_each_vector<3>(bytes, [&](std::uint8_t* pixels) HWY_ATTR {
    Floats red = all(0);
    Floats green = red;
    Floats blue = red;
    load_rgb(pixels, red, green, blue);
    change(red, green, blue);
    hn::StoreInterleaved3(to_levels(red), to_levels(green), to_levels(blue), LevelTag(), pixels);
  });
}

HWY_INLINE hn::Vec<WordTag> grey_of(Floats red, Floats green, Floats blue) {
  const Floats warm = hn::Add(hn::Mul(red, all(0.2989F)), hn::Mul(green, all(0.587F)));
  return hn::ConvertTo(WordTag(), hn::Add(warm, hn::Mul(blue, all(0.114F))));
}

void scale_bytes(std::span<std::uint8_t> bytes, float scale, float offset) {
  for_each_vector<1>(bytes, [&](std::uint8_t* levels) HWY_ATTR {
    const Floats scaled = hn::Mul(load_floats(levels), all(scale));
    hn::StoreU(to_levels(hn::Add(scaled, all(offset))), LevelTag(), levels);
  });
}

std::int64_t sum_greys(std::span<std::uint8_t> bytes) {
  constexpr std::size_t piece = 3 << 20;  // Few enough pixels for sums of 32 bits.
  std::int64_t total = 0;
  for (std::size_t start = 0; start < bytes.size(); start += piece) {
    auto sums = hn::Zero(WordTag());
    for_each_vector<3>(bytes.subspan(start, std::min(piece, bytes.size() - start)),
                       [&](const std::uint8_t* pixels) HWY_ATTR {
                         Floats red = all(0);
                         Floats green = red;
                         Floats blue = red;
                         load_rgb(pixels, red, green, blue);
                         sums = hn::Add(sums, grey_of(red, green, blue));
                       });
    total += hn::GetLane(hn::SumOfLanes(WordTag(), sums));
  }
  return total;
}

void saturate_bytes(std::span<std::uint8_t> bytes, float factor) {
  change_colors(bytes, [&](Floats& red, Floats& green, Floats& blue) HWY_ATTR {
    const Floats grey = hn::ConvertTo(FloatTag(), grey_of(red, green, blue));
    const Floats rest = hn::Mul(grey, all(1 - factor));
    red = hn::Add(hn::Mul(red, all(factor)), rest);
    green = hn::Add(hn::Mul(green, all(factor)), rest);
    blue = hn::Add(hn::Mul(blue, all(factor)), rest);
  });
}

/// How far below the brightest channel one lies whose own hue is `distance` sixths away, from 0
/// to 1.
HWY_INLINE Floats shortfall(Floats distance) {
  const Floats turns = hn::Mul(hn::Add(distance, all(15)), all(1.0F / 6));
  const Floats whole = hn::ConvertTo(FloatTag(), hn::ConvertTo(WordTag(), turns));
  const Floats around = hn::Abs(hn::Sub(hn::Add(distance, all(12)), hn::Mul(whole, all(6))));
  return hn::Min(hn::Max(hn::Sub(around, all(1)), all(0)), all(1));
}

void turn_hues(std::span<std::uint8_t> bytes, float shift) {
  change_colors(bytes, [&](Floats& red, Floats& green, Floats& blue) HWY_ATTR {
    const Floats top = hn::Max(hn::Max(red, green), blue);
    const Floats chroma = hn::Sub(top, hn::Min(hn::Min(red, green), blue));
    const auto is_red = hn::Eq(top, red);
    const auto is_green = hn::Eq(top, green);
    const Floats lean =
        hn::IfThenElse(is_red, hn::Sub(green, blue),
                       hn::IfThenElse(is_green, hn::Sub(blue, red), hn::Sub(red, green)));
    const Floats sector = hn::IfThenElse(is_red, all(0), hn::IfThenElse(is_green, all(2), all(4)));
    const Floats hue =
        hn::Add(hn::Add(sector, hn::Div(lean, hn::Max(chroma, all(1)))), all(6 * shift));
    const Floats rounded_top = hn::Add(top, all(0.5F));
    red = hn::Sub(rounded_top, hn::Mul(chroma, shortfall(hue)));
    green = hn::Sub(rounded_top, hn::Mul(chroma, shortfall(hn::Sub(hue, all(2)))));
    blue = hn::Sub(rounded_top, hn::Mul(chroma, shortfall(hn::Sub(hue, all(4)))));
  });
}

}  // namespace stoker::image::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace stoker::image {

HWY_EXPORT(scale_bytes);
HWY_EXPORT(sum_greys);
HWY_EXPORT(saturate_bytes);
HWY_EXPORT(turn_hues);

void scale_levels(const Array& pixels, float scale, float offset) {
  HWY_DYNAMIC_DISPATCH(scale_bytes)(pixels.bytes(), scale, offset);
}

double mean_grey(const Array& pixels) {
  const std::int64_t total = HWY_DYNAMIC_DISPATCH(sum_greys)(pixels.bytes());
  return 3 * static_cast<double>(total) / static_cast<double>(pixels.bytes().size());
}

void scale_saturation(const Array& pixels, float factor) {
  HWY_DYNAMIC_DISPATCH(saturate_bytes)(pixels.bytes(), factor);
}

void shift_hue(const Array& pixels, float shift) {
  HWY_DYNAMIC_DISPATCH(turn_hues)(pixels.bytes(), shift);
}

}  // namespace stoker::image
#endif
