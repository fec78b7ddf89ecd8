#pragma once

#include <array>
#include <cstdint>
#include <span>

#include "image/kernels/taps.h"
#include "image/pixels.h"

namespace stoker::image {

/// How levels are written out. A float is (level - offset) * scale, in that form because a fused
/// multiply-add would round differently from one CPU to the next.
struct OutputFormat {
  bool as_float = false;
  /// One plane for each channel, and otherwise interleaved.
  bool planar = false;
  std::array<float, max_channels> offset = {};
  std::array<float, max_channels> scale = {};
  /// What those two come from, for deep images: one number for all channels, or one for each.
  std::span<const double> mean = {};
  std::span<const double> deviation = {};
};

/// Everything that happens to decoded pixels on their way into a batch.
struct RenderJob {
  /// Exactly the pixels that are needed. Its channels are the output's.
  Pixels input;
  /// If there is one, the input has only its size and channels, and is resized from these rows.
  RowSource* source = nullptr;
  /// Both are null if there is no resizing. Otherwise they hold any flips too.
  const Taps* horizontal = nullptr;
  const Taps* vertical = nullptr;
  bool flip_horizontal = false;
  bool flip_vertical = false;

  Size size;
  /// Where in the output the input goes. The rest is padding of the level `fill`.
  Rect visible;
  std::uint8_t fill = 0;

  OutputFormat format;
  void* output = nullptr;
};

/// Carries the job out a few output rows at a time, so that all between input and output stays in
/// the first-level cache. It uses the best SIMD instructions of the CPU; all give the same bytes.
void render(const RenderJob& job);

}  // namespace stoker::image
