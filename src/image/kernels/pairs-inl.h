// Two 16-bit numbers in each 32-bit lane. Highway includes it once for each instruction set.
#if defined(STOKER_IMAGE_PAIRS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef STOKER_IMAGE_PAIRS_INL_H
#undef STOKER_IMAGE_PAIRS_INL_H
#else
#define STOKER_IMAGE_PAIRS_INL_H
#endif

#include <hwy/highway.h>

#include <cstdint>

#if HWY_TARGET != HWY_SCALAR
HWY_BEFORE_NAMESPACE();
namespace stoker::image::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

/// The most halves in a vector.
inline constexpr std::ptrdiff_t widest = 32;
using HalfTag = hn::CappedTag<std::int16_t, widest>;
using PairTag = hn::Repartition<std::int32_t, HalfTag>;
using Halves = hn::Vec<HalfTag>;
using Words = hn::Vec<PairTag>;

/// In each word, the sum of the products of the low halves and of the high halves.
HWY_INLINE Words weighted(Halves pairs, std::int32_t weights) {
  Words odd = hn::Zero(PairTag());
  const Words even = hn::ReorderWidenMulAccumulate(
      PairTag(), pairs, hn::BitCast(HalfTag(), hn::Set(PairTag(), weights)), hn::Zero(PairTag()),
      odd);
  return hn::RearrangeToOddPlusEven(even, odd);
}

HWY_INLINE Words weighted(Halves pairs, int low, int high) {
  return weighted(pairs, high * 0x10000 + (low & 0xFFFF));
}

/// Drops the last `shift` bits of both, and makes a pair of the next 16.
template <int shift>
HWY_INLINE Halves paired(Words low, Words high) {
  if constexpr (shift < 16) {
    high = hn::ShiftLeft<16 - shift>(high);
  } else if constexpr (shift > 16) {
    high = hn::ShiftRight<shift - 16>(high);
  }
  if constexpr (shift > 0) {
    low = hn::ShiftRight<shift>(low);
  }
  return hn::OddEven(hn::BitCast(HalfTag(), high), hn::BitCast(HalfTag(), low));
}

}  // namespace stoker::image::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#endif

#endif
