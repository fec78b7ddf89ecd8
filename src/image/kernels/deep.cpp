// Deep images are rare, so this is plain code beside the SIMD path.
#include "image/kernels/deep.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <type_traits>

#include "base/values/elements.h"
#include "image/kernels/borders.h"
#include "stoker/base/error.h"

namespace stoker::image {
namespace {

template <typename Level>
constexpr int levels_per_8_bit_level = std::is_same_v<Level, std::uint16_t> ? 65535 / 255 : 1;

template <typename Level>
Level nearest_level(double value) {
  if constexpr (std::is_floating_point_v<Level>) {
    return static_cast<Level>(value);
  } else {
    return static_cast<Level>(std::clamp(std::floor(value + 0.5),
                                         static_cast<double>(std::numeric_limits<Level>::min()),
                                         static_cast<double>(std::numeric_limits<Level>::max())));
  }
}

template <typename Level>
Level fill_level(std::uint8_t fill) {
  return nearest_level<Level>(fill * levels_per_8_bit_level<Level>);
}

/// Calls `add(input pixel, weight)` for each tap of an output pixel. Those without weight are left
/// out, since they would spread a NaN.
template <typename Add>
void for_each_tap(const Taps& taps, std::size_t pixel, const Add& add) {
  const int count = std::min(2 * taps.pairs, taps.input_end - taps.input_begin - taps.first[pixel]);
  for (int tap = 0; tap < count; ++tap) {
    const std::int32_t pair = taps.weights[pixel * taps.pairs + tap / 2];
    if (const auto weight = static_cast<std::int16_t>(pair >> (tap % 2 * 16)); weight != 0) {
      add(taps.first[pixel] + tap, static_cast<double>(weight) / (1 << weight_bits));
    }
  }
}

/// The sums of 16-bit levels are exact, so their order does not matter.
template <typename Level>
void resize_deep_row(const RenderJob& job, const Array& input, int row, Level* output) {
  const std::int64_t channels = input.shape()[2];
  const std::int64_t length = input.shape()[1] * channels;
  const Level* levels = input.values<Level>().data();
  std::vector<double> columns(length);
  for_each_tap(*job.vertical, row, [&](int y, double weight) {
    for (std::int64_t at = 0; at < length; ++at) {
      columns[at] += weight * levels[y * length + at];
    }
  });
  for (int pixel = 0; pixel < job.visible.width; ++pixel) {
    for (std::int64_t channel = 0; channel < channels; ++channel) {
      double sum = 0;
      for_each_tap(*job.horizontal, pixel,
                   [&](int x, double weight) { sum += weight * columns[x * channels + channel]; });
      *output++ = nearest_level<Level>(sum);
    }
  }
}

template <typename Level>
void copy_deep_row(const RenderJob& job, const Array& input, int row, Level* output) {
  const std::int64_t channels = input.shape()[2];
  const Level* levels =
      input.row(job.flip_vertical ? job.visible.height - 1 - row : row).values<Level>().data();
  for (int x = 0; x < job.visible.width; ++x) {
    const int from = job.flip_horizontal ? job.visible.width - 1 - x : x;
    std::copy_n(levels + from * channels, channels, output + x * channels);
  }
}

template <typename Level>
void store_deep_row(const RenderJob& job, std::span<Level> line, std::ptrdiff_t y) {
  const OutputFormat& format = job.format;
  const double white = has_levels(dtype_of<Level>()) ? 255 : 1;
  const std::ptrdiff_t channels = job.input.channels;
  const std::ptrdiff_t step = format.planar ? 1 : channels;
  for (std::ptrdiff_t channel = 0; channel < channels; ++channel) {
    const std::ptrdiff_t start = format.planar ? (channel * job.size.height + y) * job.size.width
                                               : y * std::ssize(line) + channel;
    if (!format.as_float) {
      for (int x = 0; x < job.size.width; ++x) {
        static_cast<Level*>(job.output)[start + x * step] = line[x * channels + channel];
      }
      continue;
    }
    const auto offset = static_cast<float>(white * format.mean[channel % format.mean.size()]);
    const auto scale =
        static_cast<float>(1 / (white * format.deviation[channel % format.deviation.size()]));
    for (int x = 0; x < job.size.width; ++x) {
      const float level =
          static_cast<float>(line[x * channels + channel]) / levels_per_8_bit_level<Level>;
      static_cast<float*>(job.output)[start + x * step] = (level - offset) * scale;
    }
  }
}

template <typename Level>
Level deep_luma(const Level* rgb) {
  double sum = 0;
  for (std::size_t channel = 0; channel < luma_weights.size(); ++channel) {
    sum += static_cast<double>(rgb[channel]) * luma_weights[channel];
  }
  return nearest_level<Level>(sum / 65536);
}

/// An image that goes on beyond its edges as the fill.
template <typename Level>
class FilledPlane {
 public:
  FilledPlane(const Array& pixels, Fill fill)
      : levels_(pixels.values<Level>().data()), shape_(pixels.shape()), fill_(fill) {}

  Level nearest(Point point, std::int64_t channel) const {
    if (!(point.x >= 0 && point.x < static_cast<double>(shape_[1]) && point.y >= 0 &&
          point.y < static_cast<double>(shape_[0]))) {
      return fill_level<Level>(fill_.color.levels.at(fill_.color.is_grey() ? 0 : channel));
    }
    const auto x = static_cast<std::int64_t>(point.x);
    const auto y = static_cast<std::int64_t>(point.y);
    return levels_[(y * shape_[1] + x) * shape_[2] + channel];
  }

  Level bilinear(Point point, std::int64_t channel) const {
    const Point first{std::floor(point.x - 0.5) + 0.5, std::floor(point.y - 0.5) + 0.5};
    double sum = 0;
    for (const double y : {first.y, first.y + 1}) {
      for (const double x : {first.x, first.x + 1}) {
        const double weight = (1 - std::abs(point.x - x)) * (1 - std::abs(point.y - y));
        sum += weight > 0 ? weight * nearest({x, y}, channel) : 0;
      }
    }
    return nearest_level<Level>(sum);
  }

 private:
  const Level* levels_;
  Shape shape_;
  Fill fill_;
};

}  // namespace

Array deep_part(const Array& pixels, const Rect& region, int channels) {
  const std::int64_t step = pixels.shape()[2];
  const std::int64_t color_step = step >= 3 || step == channels ? 1 : 0;
  Array part({pixels.dtype(), {region.height, region.width, channels}});
  with_element_type(pixels.dtype(), [&]<typename Level>(Level /*zero*/) {
    Level* output = part.values<Level>().data();
    for (int y = region.y; y < region.y + region.height; ++y) {
      const Level* pixel = pixels.row(y).values<Level>().data() + region.x * step;
      for (int x = 0; x < region.width; ++x, pixel += step) {
        for (int channel = 0; channel < channels; ++channel) {
          *output++ = channels == 1 && step >= 3 ? deep_luma(pixel) : pixel[channel * color_step];
        }
      }
    }
  });
  return part;
}

void render_deep(const RenderJob& job, const Array& input) {
  const std::int64_t channels = job.input.channels;
  const Array memory({input.dtype(), {job.size.width * channels}});
  with_element_type(input.dtype(), [&]<typename Level>(Level /*zero*/) {
    const std::span<Level> line = memory.values<Level>();
    const auto make_row = job.vertical != nullptr ? resize_deep_row<Level> : copy_deep_row<Level>;
    for (int y = 0; y < job.size.height; ++y) {
      std::ranges::fill(line, fill_level<Level>(job.fill));
      if (const int row = y - job.visible.y; row >= 0 && row < job.visible.height) {
        make_row(job, input, row, &line[job.visible.x * channels]);
      }
      store_deep_row(job, line, y);
    }
  });
}

Array warped_deep(const Array& pixels, const Affine& back, Size size, Interpolation interpolation,
                  Fill fill) {
  const std::int64_t channels = pixels.shape()[2];
  check_fill(fill.color, static_cast<int>(channels));
  if (interpolation != Interpolation::nearest && interpolation != Interpolation::bilinear) {
    throw DataError("expected nearest or bilinear interpolation to warp a ", pixels.type(),
                    " image");
  }
  Array result({pixels.dtype(), {size.height, size.width, channels}});
  with_element_type(pixels.dtype(), [&]<typename Level>(Level /*zero*/) {
    const FilledPlane<Level> plane(pixels, fill);
    Level* output = result.values<Level>().data();
    for (int row = 0; row < size.height; ++row) {
      for (int column = 0; column < size.width; ++column) {
        const Point point = back({column + 0.5, row + 0.5});
        for (std::int64_t channel = 0; channel < channels; ++channel) {
          *output++ = interpolation == Interpolation::bilinear ? plane.bilinear(point, channel)
                                                               : plane.nearest(point, channel);
        }
      }
    }
  });
  return result;
}

}  // namespace stoker::image
