// Images of 16 bits a channel. They are rare, so this is plain code beside the SIMD path.

#include <algorithm>

#include "image/kernels/render.h"

namespace stoker::image {
namespace {

using Level = std::uint16_t;

constexpr int levels_per_8_bit_level = 65535 / 255;

/// Calls `add(input pixel, weight)` for each tap of an output pixel.
template <typename Add>
void for_each_tap(const Taps& taps, std::size_t pixel, const Add& add) {
  const int count = std::min(2 * taps.pairs, taps.input_end - taps.input_begin - taps.first[pixel]);
  for (int tap = 0; tap < count; ++tap) {
    const std::int32_t pair = taps.weights[pixel * taps.pairs + tap / 2];
    add(taps.first[pixel] + tap, std::int64_t{static_cast<std::int16_t>(pair >> (tap % 2 * 16))});
  }
}

void resize_row(const RenderJob& job, const Array& input, int row, Level* output) {
  const std::int64_t channels = input.shape()[2];
  const std::int64_t length = input.shape()[1] * channels;
  const Level* levels = input.values<Level>().data();
  std::vector<std::int64_t> columns(length);
  for_each_tap(*job.vertical, row, [&](int y, std::int64_t weight) {
    for (std::int64_t at = 0; at < length; ++at) {
      columns[at] += weight * levels[y * length + at];
    }
  });
  for (int pixel = 0; pixel < job.visible.width; ++pixel) {
    for (std::int64_t channel = 0; channel < channels; ++channel) {
      std::int64_t sum = std::int64_t{1} << (2 * weight_bits - 1);
      for_each_tap(*job.horizontal, pixel, [&](int x, std::int64_t weight) {
        sum += weight * columns[x * channels + channel];
      });
      *output++ = std::clamp<std::int64_t>(sum >> (2 * weight_bits), 0, 65535);
    }
  }
}

void copy_row(const RenderJob& job, const Array& input, int row, Level* output) {
  const std::int64_t channels = input.shape()[2];
  const Level* levels =
      input.row(job.flip_vertical ? job.visible.height - 1 - row : row).values<Level>().data();
  for (int x = 0; x < job.visible.width; ++x) {
    const int from = job.flip_horizontal ? job.visible.width - 1 - x : x;
    std::copy_n(levels + from * channels, channels, output + x * channels);
  }
}

void store_row(const RenderJob& job, const std::vector<Level>& line, std::ptrdiff_t y) {
  const OutputFormat& format = job.format;
  if (!format.as_float) {
    std::ranges::copy(line, static_cast<Level*>(job.output) + y * std::ssize(line));
    return;
  }
  const std::ptrdiff_t channels = job.input.channels;
  const std::ptrdiff_t step = format.planar ? 1 : channels;
  for (std::ptrdiff_t channel = 0; channel < channels; ++channel) {
    float* output = static_cast<float*>(job.output) +
                    (format.planar ? (channel * job.size.height + y) * job.size.width
                                   : y * std::ssize(line) + channel);
    for (int x = 0; x < job.size.width; ++x) {
      const float level = static_cast<float>(line[x * channels + channel]) / levels_per_8_bit_level;
      output[x * step] = (level - format.offset[channel]) * format.scale[channel];
    }
  }
}

}  // namespace

Array deep_part(const Array& pixels, const Rect& region, int channels) {
  const std::int64_t step = pixels.shape()[2];
  const std::int64_t color_step = step >= 3 || step == channels ? 1 : 0;
  Array part({DType::uint16, {region.height, region.width, channels}});
  Level* output = part.values<Level>().data();
  for (int y = region.y; y < region.y + region.height; ++y) {
    const Level* pixel = pixels.row(y).values<Level>().data() + region.x * step;
    for (int x = 0; x < region.width; ++x, pixel += step) {
      for (int channel = 0; channel < channels; ++channel) {
        *output++ = channels == 1 && step >= 3 ? luma(pixel) : pixel[channel * color_step];
      }
    }
  }
  return part;
}

void render_deep(const RenderJob& job, const Array& input) {
  const std::size_t channels = job.input.channels;
  std::vector<Level> line(job.size.width * channels);
  for (int y = 0; y < job.size.height; ++y) {
    std::ranges::fill(line, job.fill * levels_per_8_bit_level);
    if (const int row = y - job.visible.y; row >= 0 && row < job.visible.height) {
      const auto make_row = job.vertical != nullptr ? resize_row : copy_row;
      make_row(job, input, row, &line[job.visible.x * channels]);
    }
    store_row(job, line, y);
  }
}

}  // namespace stoker::image
