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
namespace stoker::image::coefficients::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

/// At most two groups wide.
inline constexpr std::ptrdiff_t widest = 32;
using HalfTag = hn::CappedTag<std::int16_t, widest>;
using WordTag = hn::Repartition<std::int32_t, HalfTag>;
using Halves = hn::Vec<HalfTag>;
using Words = hn::Vec<WordTag>;

/// In each word, the low half times `low` plus the high half times `high`.
HWY_INLINE Words weighted(Halves pairs, int low, int high) {
  const Words weights = hn::Set(WordTag(), high * 0x10000 + (low & 0xFFFF));
  Words odd = hn::Zero(WordTag());
  const Words even = hn::ReorderWidenMulAccumulate(
      WordTag(), pairs, hn::BitCast(HalfTag(), weights), hn::Zero(WordTag()), odd);
  return hn::RearrangeToOddPlusEven(even, odd);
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

}  // namespace stoker::image::coefficients::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#endif

#endif
