#include <algorithm>
#include <array>

#include "image/kernels/kernels.h"

// Highway includes this file once for each instruction set.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "image/kernels/color_kernels.cpp"
#include <hwy/foreach_target.h>

#include <hwy/highway.h>

#include "image/kernels/level_vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace stoker::image::HWY_NAMESPACE {

// A whole vector of levels is loaded at once, and each byte of its words is worked on in turn. That
// needs no shuffles to widen and narrow them.
#if HWY_TARGET == HWY_SCALAR
using ByteTag = LevelTag;
constexpr int levels_in_word = 1;
HWY_INLINE hn::Vec<WordTag> as_words(hn::Vec<ByteTag> levels) {
  return hn::PromoteTo(WordTag(), levels);
}
HWY_INLINE hn::Vec<ByteTag> as_levels(hn::Vec<WordTag> words) {
  return hn::DemoteTo(ByteTag(), words);
}
#else
using ByteTag = hn::ScalableTag<std::uint8_t>;
constexpr int levels_in_word = 4;
HWY_INLINE hn::Vec<WordTag> as_words(hn::Vec<ByteTag> levels) {
  return hn::BitCast(WordTag(), levels);
}
HWY_INLINE hn::Vec<ByteTag> as_levels(hn::Vec<WordTag> words) {
  return hn::BitCast(ByteTag(), words);
}
#endif

/// Calls `body(shift)` with the place of each level in a word, as a constant.
template <typename Body>
HWY_INLINE void for_each_place(const Body& body) {
  body(std::integral_constant<int, 0>());
  if constexpr (levels_in_word > 1) {
    body(std::integral_constant<int, 8>());
    body(std::integral_constant<int, 16>());
    body(std::integral_constant<int, 24>());
  }
}

template <int shift>
HWY_INLINE Floats level_at(hn::Vec<ByteTag> levels) {
  const auto level = hn::And(hn::ShiftRight<shift>(as_words(levels)), hn::Set(WordTag(), 0xFF));
  return hn::ConvertTo(FloatTag(), level);
}

/// The lowest bits of a whole number from 0 to 255. Adding 2^23 puts them at the end of the float.
HWY_INLINE hn::Vec<WordTag> bits_of(Floats whole) {
  return hn::And(hn::BitCast(WordTag(), hn::Add(whole, all(0x1p23F))), hn::Set(WordTag(), 0xFF));
}

/// Clips the values, cuts their fractions off, and puts them where `words` has zeros.
template <int shift>
HWY_INLINE void put_level(Floats values, hn::Vec<WordTag>& words) {
  const Floats whole = hn::Floor(hn::Max(hn::Min(values, all(255)), all(0)));
  words = hn::Or(words, hn::ShiftLeft<shift>(bits_of(whole)));
}

/// Calls `body(start)` for each vector's worth of pixels. The last few are copied into zeros first.
template <std::size_t channels, typename Body>
HWY_INLINE void for_each_vector(std::span<std::uint8_t> bytes, const Body& body) {
  const std::size_t step = channels * hn::Lanes(ByteTag());
  std::array<std::uint8_t, channels * HWY_MAX_BYTES> rest{};
  const std::span<std::uint8_t> tail = bytes.last(bytes.size() % step);
  std::ranges::copy(tail, rest.begin());
  for (std::size_t at = 0; at < bytes.size(); at += step) {
    body(at + step <= bytes.size() ? &bytes[at] : rest.data());
  }
  std::copy_n(rest.begin(), tail.size(), tail.begin());
}

/// Calls `visit(shift, red, green, blue)` for each place of a vector's worth of pixels.
template <typename Visit>
HWY_INLINE void visit_colors(const std::uint8_t* pixels, const Visit& visit) {
  auto reds = hn::Zero(ByteTag());
  auto greens = reds;
  auto blues = reds;
  hn::LoadInterleaved3(ByteTag(), pixels, reds, greens, blues);
  for_each_place([&](auto shift) HWY_ATTR {
    visit(shift, level_at<shift()>(reds), level_at<shift()>(greens), level_at<shift()>(blues));
  });
}

/// `change` gets red, green and blue by reference.
template <typename Change>
HWY_INLINE void change_colors(std::span<std::uint8_t> bytes, const Change& change) {
  for_each_vector<3>(bytes, [&](std::uint8_t* pixels) HWY_ATTR {
    auto reds = hn::Zero(WordTag());
    auto greens = reds;
    auto blues = reds;
    visit_colors(pixels, [&](auto shift, Floats red, Floats green, Floats blue) HWY_ATTR {
      change(red, green, blue);
      put_level<shift()>(red, reds);
      put_level<shift()>(green, greens);
      put_level<shift()>(blue, blues);
    });
    hn::StoreInterleaved3(as_levels(reds), as_levels(greens), as_levels(blues), ByteTag(), pixels);
  });
}

HWY_INLINE Floats grey_of(Floats red, Floats green, Floats blue) {
  const Floats warm = hn::Add(hn::Mul(red, all(0.2989F)), hn::Mul(green, all(0.587F)));
  return hn::Floor(hn::Add(warm, hn::Mul(blue, all(0.114F))));
}

HWY_FLATTEN void scale_bytes(std::span<std::uint8_t> bytes, float scale, float offset) {
  for_each_vector<1>(bytes, [&](std::uint8_t* start) HWY_ATTR {
    const auto levels = hn::LoadU(ByteTag(), start);
    auto words = hn::Zero(WordTag());
    for_each_place([&](auto shift) HWY_ATTR {
      const Floats scaled = hn::Mul(level_at<shift()>(levels), all(scale));
      put_level<shift()>(hn::Add(scaled, all(offset)), words);
    });
    hn::StoreU(as_levels(words), ByteTag(), start);
  });
}

HWY_FLATTEN std::int64_t sum_greys(std::span<std::uint8_t> bytes) {
  constexpr std::size_t piece = 3 << 20;  // Few enough pixels for sums of 32 bits.
  std::int64_t total = 0;
  for (std::size_t start = 0; start < bytes.size(); start += piece) {
    auto sums = hn::Zero(WordTag());
    const auto add = [&](auto /*shift*/, Floats red, Floats green, Floats blue)
                         HWY_ATTR { sums = hn::Add(sums, bits_of(grey_of(red, green, blue))); };
    for_each_vector<3>(bytes.subspan(start, std::min(piece, bytes.size() - start)),
                       [&](const std::uint8_t* pixels) HWY_ATTR { visit_colors(pixels, add); });
    total += hn::GetLane(hn::SumOfLanes(WordTag(), sums));
  }
  return total;
}

HWY_FLATTEN void saturate_bytes(std::span<std::uint8_t> bytes, float factor) {
  change_colors(bytes, [&](Floats& red, Floats& green, Floats& blue) HWY_ATTR {
    const Floats rest = hn::Mul(grey_of(red, green, blue), all(1 - factor));
    red = hn::Add(hn::Mul(red, all(factor)), rest);
    green = hn::Add(hn::Mul(green, all(factor)), rest);
    blue = hn::Add(hn::Mul(blue, all(factor)), rest);
  });
}

/// How far below the brightest channel one lies whose own hue is `distance` sixths away, from 0
/// to 1.
HWY_INLINE Floats shortfall(Floats distance) {
  const Floats turns = hn::Mul(hn::Add(distance, all(15)), all(1.0F / 6));
  const Floats whole = hn::Floor(turns);
  const Floats around = hn::Abs(hn::Sub(hn::Add(distance, all(12)), hn::Mul(whole, all(6))));
  return hn::Min(hn::Max(hn::Sub(around, all(1)), all(0)), all(1));
}

HWY_FLATTEN void turn_hues(std::span<std::uint8_t> bytes, float shift) {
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
