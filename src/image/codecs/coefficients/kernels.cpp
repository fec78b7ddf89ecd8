#include "image/codecs/coefficients/kernels.h"

#include <algorithm>

// Highway includes this file once for each instruction set.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "image/codecs/coefficients/kernels.cpp"
#include <hwy/foreach_target.h>

#include <hwy/highway.h>

#include "image/codecs/coefficients/inverse_dct-inl.h"
#include "image/codecs/coefficients/sample_rows-inl.h"
#include "image/codecs/coefficients/unpack-inl.h"

HWY_BEFORE_NAMESPACE();
namespace stoker::image::coefficients::HWY_NAMESPACE {

bool unpack_quantized(const Group& group, GroupValues& values) {
  Steps ones;
  ones.fill(1);
  values = {};
  return unpack<group_lanes>(group, ones, values.slices[0].data());
}

#if HWY_TARGET == HWY_SCALAR

const SampleKernels* kernels_for_samples() { return nullptr; }

#else

bool decode_groups(std::span<const Group> groups, const Steps& steps, std::uint8_t* samples,
                   std::ptrdiff_t stride) {
  constexpr std::size_t together = widest / group_lanes;
  alignas(2 * widest) std::array<std::int16_t, block_size * widest> slices;
  for (std::size_t first = 0; first < groups.size(); first += together) {
    const std::size_t count = std::min(together, groups.size() - first);
    slices.fill(0);
    for (std::size_t member = 0; member < count; ++member) {
      if (!unpack<widest>(groups[first + member], steps, &slices[member * group_lanes])) {
        return false;
      }
    }
    for (std::size_t lane = 0; lane < count * group_lanes; lane += hn::Lanes(HalfTag())) {
      inverse_dct(&slices[lane], samples + first * group_samples + 2 * lane, stride);
    }
  }
  return true;
}

const SampleKernels* kernels_for_samples() {
  static constexpr SampleKernels kernels{decode_groups, blend_row, double_row, convert_row};
  return &kernels;
}

#endif

}  // namespace stoker::image::coefficients::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace stoker::image::coefficients {

HWY_EXPORT(unpack_quantized);
HWY_EXPORT(kernels_for_samples);

bool unpack_group(const Group& group, GroupValues& values) {
  return HWY_DYNAMIC_DISPATCH(unpack_quantized)(group, values);
}

const SampleKernels* sample_kernels() { return HWY_DYNAMIC_DISPATCH(kernels_for_samples)(); }

}  // namespace stoker::image::coefficients
#endif
