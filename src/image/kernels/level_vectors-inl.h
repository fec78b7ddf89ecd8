// Levels as vectors of floats. Highway includes it once for each instruction set.
#if defined(STOKER_IMAGE_LEVEL_VECTORS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef STOKER_IMAGE_LEVEL_VECTORS_INL_H
#undef STOKER_IMAGE_LEVEL_VECTORS_INL_H
#else
#define STOKER_IMAGE_LEVEL_VECTORS_INL_H
#endif

#include <hwy/highway.h>

#include <cstdint>

HWY_BEFORE_NAMESPACE();
namespace stoker::image::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

// Kernels multiply and add in two steps, since a fused multiply-add would round differently from
// one CPU to the next.
using FloatTag = hn::ScalableTag<float>;
using WordTag = hn::RebindToSigned<FloatTag>;
using LevelTag = hn::Rebind<std::uint8_t, FloatTag>;
using Floats = hn::Vec<FloatTag>;

inline constexpr std::size_t max_lanes = HWY_MAX_BYTES / sizeof(float);

HWY_INLINE Floats all(float value) { return hn::Set(FloatTag(), value); }

HWY_INLINE Floats to_floats(hn::Vec<LevelTag> levels) {
  return hn::ConvertTo(FloatTag(), hn::PromoteTo(WordTag(), levels));
}

HWY_INLINE Floats load_floats(const std::uint8_t* levels) {
  return to_floats(hn::LoadU(LevelTag(), levels));
}

/// Clips, and cuts the fraction off.
HWY_INLINE hn::Vec<LevelTag> to_levels(Floats values) {
  return hn::DemoteTo(LevelTag(), hn::ConvertTo(WordTag(), hn::Min(values, all(255))));
}

}  // namespace stoker::image::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
