// Chroma upsampling and colour conversion. Highway includes it once for each instruction set.
#if defined(STOKER_IMAGE_SAMPLE_ROWS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef STOKER_IMAGE_SAMPLE_ROWS_INL_H
#undef STOKER_IMAGE_SAMPLE_ROWS_INL_H
#else
#define STOKER_IMAGE_SAMPLE_ROWS_INL_H
#endif

#include <hwy/highway.h>

#include "image/codecs/coefficients/kernels.h"
#include "image/kernels/pairs-inl.h"

#if HWY_TARGET != HWY_SCALAR
HWY_BEFORE_NAMESPACE();
namespace stoker::image::coefficients::HWY_NAMESPACE {

using namespace image::HWY_NAMESPACE;  // NOLINT(google-build-using-namespace)

using SampleTag = hn::Rebind<std::uint8_t, HalfTag>;

HWY_INLINE Halves each(int value) { return hn::Set(HalfTag(), static_cast<std::int16_t>(value)); }

HWY_INLINE Halves load_samples(const std::uint8_t* samples) {
  return hn::PromoteTo(HalfTag(), hn::LoadU(SampleTag(), samples));
}

/// Four times the sample between the rows.
HWY_INLINE Halves between(Neighbours rows, std::ptrdiff_t at) {
  return hn::Add(hn::Mul(load_samples(rows.near + at), each(3)), load_samples(rows.far + at));
}

inline void blend_row(Neighbours rows, int count, int bias, std::uint8_t* output) {
  for (int at = 0; at < count; at += static_cast<int>(hn::Lanes(HalfTag()))) {
    const Halves samples = hn::ShiftRight<2>(hn::Add(between(rows, at), each(bias)));
    hn::StoreU(hn::DemoteTo(SampleTag(), samples), SampleTag(), output + at);
  }
}

inline void double_row(Neighbours rows, int count, std::array<int, 2> biases,
                       std::uint8_t* output) {
  const hn::Repartition<std::uint8_t, HalfTag> bytes;
  for (std::ptrdiff_t at = 0; at < count; at += static_cast<int>(hn::Lanes(HalfTag()))) {
    const Halves own = hn::Mul(between(rows, at), each(3));
    const auto towards = [&](std::ptrdiff_t neighbour, int bias) HWY_ATTR {
      return hn::ShiftRight<4>(hn::Add(hn::Add(own, each(bias)), between(rows, neighbour)));
    };
    const Halves both =
        hn::Or(towards(at - 1, biases[0]), hn::ShiftLeft<8>(towards(at + 1, biases[1])));
    hn::StoreU(hn::BitCast(bytes, both), bytes, output + 2 * at);
  }
}

/// libjpeg rounds the sum of both products, so they need 32 bits.
HWY_INLINE Halves green_offset(Halves blue, Halves red) {
  const auto offset = [](Halves pairs) HWY_ATTR {
    return hn::Add(weighted(pairs, -11277, -23401), hn::Set(PairTag(), 1 << 14));
  };
  const Words blues = hn::BitCast(PairTag(), blue);
  const Words reds = hn::BitCast(PairTag(), red);
  return paired<15>(offset(paired<0>(blues, reds)), offset(paired<16>(blues, reds)));
}

/// With these factors of 15 fraction bits, every chroma level rounds as with libjpeg's 16.
inline void convert_row(std::array<const std::uint8_t*, 3> rows, int count, std::uint8_t* output) {
  const SampleTag samples;
  for (std::ptrdiff_t at = 0; at < count; at += static_cast<int>(hn::Lanes(HalfTag()))) {
    const Halves luma = load_samples(rows[0] + at);
    const Halves blue = hn::Sub(load_samples(rows[1] + at), each(128));
    const Halves red = hn::Sub(load_samples(rows[2] + at), each(128));
    const Halves red_offset = hn::Add(red, hn::MulFixedPoint15(red, each(13173)));
    const Halves blue_offset = hn::Add(blue, hn::MulFixedPoint15(blue, each(25297)));
    hn::StoreInterleaved3(hn::DemoteTo(samples, hn::Add(luma, red_offset)),
                          hn::DemoteTo(samples, hn::Add(luma, green_offset(blue, red))),
                          hn::DemoteTo(samples, hn::Add(luma, blue_offset)), samples,
                          output + 3 * at);
  }
}

}  // namespace stoker::image::coefficients::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#endif

#endif
