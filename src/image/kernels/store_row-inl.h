// The output kernel. Highway includes it once for each instruction set, hence the odd guard.
#if defined(STOKER_IMAGE_STORE_ROW_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef STOKER_IMAGE_STORE_ROW_INL_H
#undef STOKER_IMAGE_STORE_ROW_INL_H
#else
#define STOKER_IMAGE_STORE_ROW_INL_H
#endif

#include <hwy/highway.h>

#include <algorithm>
#include <cstddef>

#include "image/kernels/level_vectors-inl.h"
#include "image/kernels/render.h"

HWY_BEFORE_NAMESPACE();
namespace stoker::image::HWY_NAMESPACE {

/// Writes rows of interleaved levels to a job's output, in its format. It never writes past
/// them, since the next bytes may be another thread's.
class RowStore {
 public:
  RowStore(const RenderJob& job, int max_rows)
      : job_(job),
        channels_(job.input.channels),
        width_(job.size.width),
        planar_(job.format.planar && channels_ > 1) {
    thread_local Scratch<std::uint8_t> planes;
    planes_ = planes.get(max_rows * width_ * channels_);
    for (std::ptrdiff_t at = 0; is_interleaved_float() && at < cycle_length; ++at) {
      offsets_[at] = job.format.offset[phase_of(at, channels_)];
      scales_[at] = job.format.scale[phase_of(at, channels_)];
    }
  }

  /// Writes `rows` that follow each other without a gap, from row `top` on.
  void write(const std::uint8_t* lines, int top, int rows) const {
    auto* levels = static_cast<std::uint8_t*>(job_.output);
    auto* floats = static_cast<float*>(job_.output);
    const std::ptrdiff_t first = top * width_;
    const std::ptrdiff_t count = rows * width_;
    const std::ptrdiff_t plane_size = width_ * job_.size.height;
    if (!planar_ && !job_.format.as_float) {
      std::copy_n(lines, count * channels_, levels + first * channels_);
    } else if (is_interleaved_float()) {
      normalize_interleaved(lines, count, floats + first * channels_);
    } else if (!planar_) {
      normalize_plane(lines, 0, count, floats + first);
    } else if (!job_.format.as_float) {
      split(lines, count, levels + first, plane_size);
    } else {
      split(lines, count, planes_, count);
      for (std::ptrdiff_t channel = 0; channel < channels_; ++channel) {
        normalize_plane(planes_ + channel * count, channel, count,
                        floats + channel * plane_size + first);
      }
    }
  }

  /// Has the CPU fetch the memory of a row that is written later. A batch is seldom in the cache,
  /// and stores alone would wait for it in bursts, with no other work going on. GCC drops calls
  /// to a function that only prefetches, so it has to be inlined.
  HWY_INLINE void prefetch(int row) const {
    constexpr std::ptrdiff_t line = 64;
    const std::ptrdiff_t planes = planar_ ? channels_ : 1;
    const std::ptrdiff_t size =
        width_ * channels_ / planes * (job_.format.as_float ? sizeof(float) : 1);
    for (std::ptrdiff_t plane = 0; plane < planes && row < job_.size.height; ++plane) {
      const auto* start =
          static_cast<const char*>(job_.output) + (plane * job_.size.height + row) * size;
      for (std::ptrdiff_t at = 0; at < size; at += line) {
        __builtin_prefetch(start + at, 1, 2);
      }
    }
  }

 private:
  static constexpr std::ptrdiff_t cycle_length = max_lanes + max_channels;

  bool is_interleaved_float() const { return job_.format.as_float && !planar_ && channels_ > 1; }

  /// Constant divisors are far cheaper, and three is the only one that is not a power of two.
  static HWY_INLINE std::size_t phase_of(std::size_t at, std::ptrdiff_t channels) {
    return channels == 3 ? at % 3 : at & (channels - 1);
  }

  /// Calls `whole(at)` for vectors that cover 0 to `length`, the last overlapping the one before,
  /// or `single(at)` for each element if there are too few for a vector.
  template <class Tag, typename Whole, typename Single>
  static HWY_INLINE void cover(Tag tag, std::ptrdiff_t length, const Whole& whole,
                               const Single& single) {
    const auto lanes = static_cast<std::ptrdiff_t>(hn::Lanes(tag));
    for (std::ptrdiff_t at = 0; length < lanes && at < length; ++at) {
      single(at);
    }
    for (std::ptrdiff_t at = 0; length >= lanes && at < length; at += lanes) {
      whole(std::min(at, length - lanes));
    }
  }

  void split(const std::uint8_t* line, std::ptrdiff_t count, std::uint8_t* planes,
             std::ptrdiff_t plane_size) const {
    const auto split_pixel = [&](std::ptrdiff_t x) HWY_ATTR {
      for (std::ptrdiff_t channel = 0; channel < channels_; ++channel) {
        planes[channel * plane_size + x] = line[x * channels_ + channel];
      }
    };
    if (channels_ != 3) {
      for (std::ptrdiff_t x = 0; x < count; ++x) {
        split_pixel(x);
      }
      return;
    }
    const hn::ScalableTag<std::uint8_t> bytes;
    const auto split_vector = [&](std::ptrdiff_t x) HWY_ATTR {
      auto red = hn::Zero(bytes);
      auto green = red;
      auto blue = red;
      hn::LoadInterleaved3(bytes, line + 3 * x, red, green, blue);
      hn::StoreU(red, bytes, planes + x);
      hn::StoreU(green, bytes, planes + plane_size + x);
      hn::StoreU(blue, bytes, planes + 2 * plane_size + x);
    };
    cover(bytes, count, split_vector, split_pixel);
  }

  void normalize_plane(const std::uint8_t* levels, std::ptrdiff_t channel, std::ptrdiff_t count,
                       float* output) const {
    const FloatTag floats;
    const float offset = job_.format.offset[channel];
    const float scale = job_.format.scale[channel];
    cover(
        floats, count,
        [&](std::ptrdiff_t at) HWY_ATTR {
          const auto centred = hn::Sub(load_floats(levels + at), all(offset));
          hn::StoreU(hn::Mul(centred, all(scale)), floats, output + at);
        },
        [&](std::ptrdiff_t at)
            HWY_ATTR { output[at] = (static_cast<float>(levels[at]) - offset) * scale; });
  }

  void normalize_interleaved(const std::uint8_t* line, std::ptrdiff_t count, float* output) const {
    const FloatTag floats;
    const std::ptrdiff_t channels = channels_;  // Or it would be read again after each store.
    cover(
        floats, count * channels_,
        [&](std::ptrdiff_t at) HWY_ATTR {
          const std::size_t phase = phase_of(at, channels);
          const auto centred = hn::Sub(load_floats(line + at), hn::LoadU(floats, &offsets_[phase]));
          hn::StoreU(hn::Mul(centred, hn::LoadU(floats, &scales_[phase])), floats, output + at);
        },
        [&](std::ptrdiff_t at)
            HWY_ATTR { output[at] = (static_cast<float>(line[at]) - offsets_[at]) * scales_[at]; });
  }

  const RenderJob& job_;
  std::ptrdiff_t channels_;
  std::ptrdiff_t width_;
  bool planar_;
  std::uint8_t* planes_;
  /// The channels' numbers over and over, so that a vector can start at any channel.
  std::array<float, cycle_length> offsets_{};
  std::array<float, cycle_length> scales_{};
};

}  // namespace stoker::image::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
