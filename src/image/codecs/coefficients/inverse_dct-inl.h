// The inverse DCT, with a block in each lane. Highway includes it once for each instruction set.
#if defined(STOKER_IMAGE_INVERSE_DCT_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef STOKER_IMAGE_INVERSE_DCT_INL_H
#undef STOKER_IMAGE_INVERSE_DCT_INL_H
#else
#define STOKER_IMAGE_INVERSE_DCT_INL_H
#endif

#include <hwy/highway.h>

#include "image/codecs/coefficients/group.h"
#include "image/kernels/pairs-inl.h"

#if HWY_TARGET != HWY_SCALAR
HWY_BEFORE_NAMESPACE();
namespace stoker::image::coefficients::HWY_NAMESPACE {

using namespace image::HWY_NAMESPACE;  // NOLINT(google-build-using-namespace)

/// The weights have 13 fraction bits, and two are kept between the passes. Together the passes
/// scale by 8.
inline constexpr int column_shift = 11;
inline constexpr int row_shift = 18;

/// One pass over eight inputs, of which `pair(a, b)` gives two. The outputs go to `take`, with
/// `bias` added. libjpeg's accurate transform does not round within a pass, so it is exactly this
/// matrix, whose entries are sums of its rounded factors and so not quite symmetric.
template <typename Pair, typename Take>
HWY_INLINE void transform(const Pair& pair, Words bias, const Take& take) {
  const Halves in04 = pair(0, 4);
  const Halves in26 = pair(2, 6);
  const Halves in13 = pair(1, 3);
  const Halves in57 = pair(5, 7);
  const Words sum = hn::Add(weighted(in04, 8192, 8192), bias);
  const Words difference = hn::Add(weighted(in04, 8192, -8192), bias);
  const Words outer = weighted(in26, 10703, 4433);
  const Words inner = weighted(in26, 4433, -10704);
  const Words even0 = hn::Add(sum, outer);
  const Words even1 = hn::Add(difference, inner);
  const Words even2 = hn::Sub(difference, inner);
  const Words even3 = hn::Sub(sum, outer);
  const Words odd0 = hn::Add(weighted(in13, 11363, 9633), weighted(in57, 6437, 2260));
  const Words odd1 = hn::Add(weighted(in13, 9633, -2259), weighted(in57, -11362, -6436));
  const Words odd2 = hn::Add(weighted(in13, 6437, -11362), weighted(in57, 2261, 9633));
  const Words odd3 = hn::Add(weighted(in13, 2260, -6436), weighted(in57, 9633, -11363));
  take(hn::Add(even0, odd0), hn::Add(even1, odd1), hn::Add(even2, odd2), hn::Add(even3, odd3),
       hn::Sub(even3, odd3), hn::Sub(even2, odd2), hn::Sub(even1, odd1), hn::Sub(even0, odd0));
}

/// What lies between the passes: for each sample of a block, half of the lanes as words.
using HalfTransformed = std::array<std::array<std::int32_t, widest / 2>, block_size>;

/// Takes the lower or the upper four of each eight lanes, which are two rows of blocks.
template <bool is_upper>
HWY_INLINE void transform_columns(const std::int16_t* HWY_RESTRICT slices,
                                  HalfTransformed& HWY_RESTRICT output) {
  for (std::ptrdiff_t x = 0; x < block_side; ++x) {
    const auto pair = [&](std::ptrdiff_t first, std::ptrdiff_t second) HWY_ATTR {
      const Halves low = hn::Load(HalfTag(), slices + (first * block_side + x) * widest);
      const Halves high = hn::Load(HalfTag(), slices + (second * block_side + x) * widest);
      return is_upper ? hn::InterleaveUpper(HalfTag(), low, high)
                      : hn::InterleaveLower(HalfTag(), low, high);
    };
    transform(pair, hn::Set(PairTag(), 1 << (column_shift - 1)), [&](auto... column) HWY_ATTR {
      std::ptrdiff_t y = 0;
      (hn::Store(column, PairTag(), output[y++ * block_side + x].data()), ...);
    });
  }
}

/// Four results of the second pass, clamped, as the bytes of each word.
HWY_INLINE Words four_samples(Words first, Words second, Words third, Words fourth) {
  const auto clamped = [](Halves samples) HWY_ATTR {
    return hn::Min(hn::Max(samples, hn::Zero(HalfTag())), hn::Set(HalfTag(), 255));
  };
  const Halves even = clamped(paired<row_shift>(first, third));
  const Halves odd = clamped(paired<row_shift>(second, fourth));
  return hn::BitCast(PairTag(), hn::Or(even, hn::ShiftLeft<8>(odd)));
}

HWY_INLINE void transform_rows(const HalfTransformed& input, std::uint8_t* HWY_RESTRICT samples,
                               std::ptrdiff_t stride) {
  const hn::Repartition<std::uint8_t, HalfTag> bytes;
  const Words bias = hn::Set(PairTag(), (128 << row_shift) + (1 << (row_shift - 1)));
  for (std::ptrdiff_t y = 0; y < block_side; ++y, samples += stride) {
    const auto pair = [&](std::ptrdiff_t first, std::ptrdiff_t second) HWY_ATTR {
      return paired<column_shift>(hn::Load(PairTag(), input[y * block_side + first].data()),
                                  hn::Load(PairTag(), input[y * block_side + second].data()));
    };
    const auto store = [&](Words x0, Words x1, Words x2, Words x3, Words x4, Words x5, Words x6,
                           Words x7) HWY_ATTR {
      const Words left = four_samples(x0, x1, x2, x3);
      const Words right = four_samples(x4, x5, x6, x7);
      hn::StoreU(hn::BitCast(bytes, hn::InterleaveLower(PairTag(), left, right)), bytes, samples);
      hn::StoreU(hn::BitCast(bytes, hn::InterleaveUpper(PairTag(), left, right)), bytes,
                 samples + block_side * stride);
    };
    transform(pair, bias, store);
  }
}

/// Takes one vector of each slice, and those are `widest` values apart. Writes `group_samples`
/// rows, with two samples for each lane.
HWY_INLINE void inverse_dct(const std::int16_t* slices, std::uint8_t* samples,
                            std::ptrdiff_t stride) {
  alignas(2 * widest) HalfTransformed between;
  transform_columns<false>(slices, between);
  transform_rows(between, samples, stride);
  transform_columns<true>(slices, between);
  transform_rows(between, samples + group_samples / 2 * stride, stride);
}

}  // namespace stoker::image::coefficients::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#endif

#endif
