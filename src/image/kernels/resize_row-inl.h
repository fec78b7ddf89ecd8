// The resizing kernel. Highway includes it once for each instruction set, hence the odd guard.
#if defined(STOKER_IMAGE_RESIZE_ROW_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef STOKER_IMAGE_RESIZE_ROW_INL_H
#undef STOKER_IMAGE_RESIZE_ROW_INL_H
#else
#define STOKER_IMAGE_RESIZE_ROW_INL_H
#endif

#include <hwy/highway.h>

#include <algorithm>
#include <array>
#include <cstddef>

#include "image/kernels/input_rows.h"

HWY_BEFORE_NAMESPACE();
namespace stoker::image::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

/// Scratch rows are this many elements too long, so that loops need no special last vector.
inline constexpr std::ptrdiff_t vector_slack = HWY_MAX_BYTES + max_channels;

/// Between the two passes a level keeps this many fraction bits, and still fits 16 signed bits.
inline constexpr int kept_bits = 6;

/// Each 32-bit lane of `values` and `weights` holds two 16-bit numbers. Adds both products to
/// `sum`.
template <class Tag>
HWY_INLINE hn::Vec<Tag> add_pair_products([[maybe_unused]] Tag tag, hn::Vec<Tag> values,
                                          hn::Vec<Tag> weights, hn::Vec<Tag> sum) {
#if HWY_TARGET == HWY_SCALAR  // Its single lane cannot be split in two.
  const auto low = [](hn::Vec<Tag> pair) { return hn::ShiftRight<16>(hn::ShiftLeft<16>(pair)); };
  return sum + low(values) * low(weights) +
         hn::ShiftRight<16>(values) * hn::ShiftRight<16>(weights);
#else
  const hn::Repartition<std::int16_t, Tag> halves;
  auto odd = hn::Zero(tag);
  const auto even = hn::ReorderWidenMulAccumulate(tag, hn::BitCast(halves, values),
                                                  hn::BitCast(halves, weights), hn::Zero(tag), odd);
  return hn::Add(sum, hn::RearrangeToOddPlusEven(even, odd));
#endif
}

/// Makes the rows of a resized image. The vertical pass goes first: it runs at full vector width,
/// and leaves the costlier horizontal pass only the output's rows. That takes several rows at a
/// time, which share the work of fetching each pixel's taps.
class RowResizer {
 public:
  explicit RowResizer(const RenderJob& job)
      : job_(job),
        channels_(job.input.channels),
        input_length_(job.input.size.width * channels_),
        output_length_(job.visible.width * channels_) {
    if (job.horizontal != nullptr) {
      thread_local Scratch<std::int32_t> words;
      thread_local Scratch<const std::uint8_t*> pointers;
      // Taps of weight zero read past the end of the blended row.
      input_stride_ = with_slack(input_length_ + 2 * channels_ * job.horizontal->pairs);
      output_stride_ = with_slack(output_length_);
      blended_ =
          words.get(line_words + input_stride_ + group_rows * (input_stride_ + output_stride_));
      blended_ += -(reinterpret_cast<std::uintptr_t>(blended_) / sizeof(std::int32_t)) % line_words;
      paired_ = blended_ + input_stride_;
      sums_ = paired_ + group_rows * input_stride_;
      rows_ = pointers.get(std::size_t{2} * job.vertical->pairs);
    }
  }

  /// Writes one row of the visible part. They have to be asked for in order, from the first on.
  /// `output` needs `vector_slack`.
  void resize(int row, std::uint8_t* output) const {
    if (row % group_rows == 0) {
      for (int member = 0; member < group_rows && row + member < job_.visible.height; ++member) {
        blend_vertically(row + member);
        pair_neighbours(paired_ + member * input_stride_);
      }
      with_count(job_.horizontal->pairs, [&](auto pairs) HWY_ATTR { blend_columns(pairs); });
    }
    round_to_levels(sums_ + row % group_rows * output_stride_, output);
  }

 private:
  using Words = hn::ScalableTag<std::int32_t>;
  static constexpr int vertical_shift = weight_bits - kept_bits;
  static constexpr int horizontal_shift = weight_bits + kept_bits;
  static constexpr int group_rows = 4;
  /// Rows start on cache lines, so that vectors do not straddle two.
  static constexpr std::ptrdiff_t line_words = 16;

  static std::ptrdiff_t with_slack(std::ptrdiff_t words) {
    return (words + vector_slack + line_words - 1) / line_words * line_words;
  }

  void blend_vertically(int row) const {
    const Taps& taps = *job_.vertical;
    for (int tap = 0; tap < 2 * taps.pairs; ++tap) {
      rows_[tap] = input_rows_.at(std::min(taps.first[row] + tap, job_.input.size.height - 1));
    }
    const std::int32_t* weights = &taps.weights[static_cast<std::size_t>(row) * taps.pairs];
    if (input_length_ >= static_cast<std::ptrdiff_t>(hn::Lanes(Words()))) {
      with_count(taps.pairs, [&](auto pairs) HWY_ATTR { blend_rows(Words(), weights, pairs); });
    } else {
      blend_short_rows(weights, taps.pairs);
    }
  }

  /// A copy of `count` values for each pair, if the compiler knows how many that is and so can keep
  /// them in registers. Otherwise it would load them again after every store.
  template <int count, typename T, int pairs>
  static HWY_INLINE auto at_hand(const T* values, std::integral_constant<int, pairs> /*known*/) {
    std::array<T, std::size_t{count} * pairs> copy;
    for (std::size_t index = 0; index < copy.size(); ++index) {
      copy[index] = values[index];
    }
    return copy;
  }
  template <int count, typename T>
  static HWY_INLINE const T* at_hand(const T* values, int /*pairs*/) {
    return values;
  }

  /// Passes the usual counts as constants, so that the loops over them unroll.
  template <typename Body>
  static HWY_INLINE void with_count(int count, const Body& body) {
    switch (count) {
      case 1:
        return body(std::integral_constant<int, 1>());
      case 2:
        return body(std::integral_constant<int, 2>());
      case 3:
        return body(std::integral_constant<int, 3>());
      default:
        return body(count);
    }
  }

  template <typename Count>
  HWY_INLINE void blend_rows(Words words, const std::int32_t* row_weights, Count pairs) const {
    const hn::Rebind<std::uint8_t, Words> levels;
    const auto lanes = static_cast<std::ptrdiff_t>(hn::Lanes(words));
    const auto rows = at_hand<2>(rows_, pairs);
    const auto weights = at_hand<1>(row_weights, pairs);
    std::int32_t* HWY_RESTRICT blended = blended_;
    const std::ptrdiff_t length = input_length_;
    const auto blend = [&](std::ptrdiff_t at) HWY_ATTR {
      auto sum = hn::Set(words, 1 << (vertical_shift - 1));
      for (std::ptrdiff_t pair = 0; pair < pairs; ++pair) {
        const auto upper = hn::PromoteTo(words, hn::LoadU(levels, rows[2 * pair] + at));
        const auto lower = hn::PromoteTo(words, hn::LoadU(levels, rows[2 * pair + 1] + at));
        sum = add_pair_products(words, hn::Or(upper, hn::ShiftLeft<16>(lower)),
                                hn::Set(words, weights[pair]), sum);
      }
      hn::StoreU(hn::ShiftRight<vertical_shift>(sum), words, blended + at);
    };
    for (std::ptrdiff_t at = 0; at < length - lanes; at += lanes) {
      blend(at);
    }
    blend(length - lanes);  // The input has no slack, so the last vector overlaps the one before.
  }

  void blend_short_rows(const std::int32_t* weights, int pairs) const {
    for (std::ptrdiff_t at = 0; at < input_length_; ++at) {
      std::int32_t sum = 1 << (vertical_shift - 1);
      for (int tap = 0; tap < 2 * pairs; ++tap) {
        sum += rows_[tap][at] * static_cast<std::int16_t>(weights[tap / 2] >> (16 * (tap % 2)));
      }
      blended_[at] = sum >> vertical_shift;
    }
  }

  /// Puts beside each value the same channel of the next pixel, so that one load and one
  /// multiplication serve two taps of all channels.
  void pair_neighbours(std::int32_t* HWY_RESTRICT paired) const {
    const Words words;
    const std::int32_t* HWY_RESTRICT blended = blended_;
    const std::int32_t* HWY_RESTRICT next = blended_ + channels_;
    for (std::size_t at = 0, end = input_length_; at < end; at += hn::Lanes(words)) {
      const auto right = hn::ShiftLeft<16>(hn::LoadU(words, next + at));
      // A cubic filter can overshoot below zero, and the sign must not spread.
      const auto left = hn::And(hn::LoadU(words, blended + at), hn::Set(words, 0xFFFF));
      hn::StoreU(hn::Or(left, right), words, paired + at);
    }
  }

  /// A vector is one pixel here. With fewer than four channels, the next pixel overwrites the rest.
  template <typename Count>
  HWY_INLINE void blend_columns(Count pairs) const {
    const hn::CappedTag<std::int32_t, max_channels> pixel;
    const std::ptrdiff_t channels = channels_;
    const std::ptrdiff_t input_stride = input_stride_;
    const std::ptrdiff_t output_stride = output_stride_;
    const std::int32_t* all_weights = job_.horizontal->weights.data();
    const std::int32_t* HWY_RESTRICT paired = paired_;
    std::int32_t* HWY_RESTRICT sums = sums_;
    for (const int first : job_.horizontal->first) {
      const auto weights = at_hand<1>(all_weights, pairs);
      for (int member = 0; member < group_rows; ++member) {
        for (std::size_t lane = 0; lane < max_channels; lane += hn::Lanes(pixel)) {
          const std::int32_t* values = paired + member * input_stride + first * channels + lane;
          auto sum = hn::Zero(pixel);
          for (std::ptrdiff_t pair = 0; pair < pairs; ++pair) {
            sum = add_pair_products(pixel, hn::LoadU(pixel, values + 2 * pair * channels),
                                    hn::Set(pixel, weights[pair]), sum);
          }
          hn::StoreU(sum, pixel, sums + member * output_stride + lane);
        }
      }
      all_weights += pairs;
      sums += channels;
    }
  }

  void round_to_levels(const std::int32_t* HWY_RESTRICT sums,
                       std::uint8_t* HWY_RESTRICT output) const {
    const Words words;
    const hn::Rebind<std::uint8_t, Words> levels;
    const auto half = hn::Set(words, 1 << (horizontal_shift - 1));
    for (std::size_t at = 0, end = output_length_; at < end; at += hn::Lanes(words)) {
      const auto level =
          hn::ShiftRight<horizontal_shift>(hn::Add(hn::LoadU(words, sums + at), half));
      hn::StoreU(hn::DemoteTo(levels, level), levels, output + at);
    }
  }

  const RenderJob& job_;
  InputRows input_rows_{job_};
  std::ptrdiff_t channels_;
  std::ptrdiff_t input_length_;
  std::ptrdiff_t output_length_;
  std::ptrdiff_t input_stride_ = 0;
  std::ptrdiff_t output_stride_ = 0;
  const std::uint8_t** rows_ = nullptr;
  std::int32_t* blended_ = nullptr;
  std::int32_t* paired_ = nullptr;
  std::int32_t* sums_ = nullptr;
};

}  // namespace stoker::image::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
