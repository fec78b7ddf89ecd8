#pragma once

#include <cstddef>
#include <span>

#include "image/codecs/coefficients/group.h"

/// The steps from stored groups to pixels, with the arithmetic of libjpeg's accurate decoder. All
/// instruction sets give the same bytes.
namespace stoker::image::coefficients {

/// The kernels for rows of samples may read and write this many samples past a row's end.
inline constexpr int sample_slack = 64;

/// False if the group is malformed.
[[nodiscard]] bool unpack_group(const Group& group, GroupValues& values);

/// A component's quantization steps, in zigzag order.
using Steps = std::array<std::int16_t, block_size>;

/// A row of subsampled samples, and the one that has a quarter of the weight. That is the same row
/// if there is no vertical subsampling.
struct Neighbours {
  const std::uint8_t* near = nullptr;
  const std::uint8_t* far = nullptr;
};

struct SampleKernels {
  /// Writes the samples of groups that lie side by side, with room for an even number of them.
  /// False if one is malformed.
  bool (*decode_groups)(std::span<const Group> groups, const Steps& steps, std::uint8_t* samples,
                        std::ptrdiff_t stride);
  /// Interpolates between the rows. `bias` is added to four times the result before it is cut off.
  void (*blend_row)(Neighbours rows, int count, int bias, std::uint8_t* output);
  /// Also makes two samples of each, for which it reads one more on both sides. The biases of the
  /// left and the right one are added to sixteen times the result.
  void (*double_row)(Neighbours rows, int count, std::array<int, 2> biases, std::uint8_t* output);
  /// From rows of Y, Cb and Cr to interleaved RGB.
  void (*convert_row)(std::array<const std::uint8_t*, 3> rows, int count, std::uint8_t* output);
};

/// Those for the CPU's best instruction set, or null if it has no vectors.
const SampleKernels* sample_kernels();

}  // namespace stoker::image::coefficients
