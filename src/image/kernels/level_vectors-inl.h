// Levels as vectors of floats. Highway includes it once for each instruction set.
#if defined(STOKER_IMAGE_LEVEL_VECTORS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef STOKER_IMAGE_LEVEL_VECTORS_INL_H
#undef STOKER_IMAGE_LEVEL_VECTORS_INL_H
#else
#define STOKER_IMAGE_LEVEL_VECTORS_INL_H
#endif

#include <hwy/highway.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <span>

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

/// Calls `body(start)` for each vector's worth of pixels. The last few are copied into zeros first.
template <std::size_t channels, typename Body>
HWY_INLINE void for_each_vector(std::span<std::uint8_t> bytes, const Body& body) {
  const std::size_t step = channels * hn::Lanes(FloatTag());
  for (; bytes.size() >= step; bytes = bytes.subspan(step)) {
    body(bytes.data());
  }
  std::array<std::uint8_t, channels * max_lanes> rest{};
  std::copy(bytes.begin(), bytes.end(), rest.begin());
  body(rest.data());
  std::copy_n(rest.begin(), bytes.size(), bytes.begin());
}

}  // namespace stoker::image::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
