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
#include "image/kernels/pairs-inl.h"

HWY_BEFORE_NAMESPACE();
namespace stoker::image::HWY_NAMESPACE {

/// Scratch rows are this many elements too long, so that loops need no special last vector.
inline constexpr std::ptrdiff_t vector_slack = HWY_MAX_BYTES + max_channels;

/// Between the two passes a level keeps this many fraction bits, and still fits 16 signed bits.
inline constexpr int kept_bits = 6;
inline constexpr int vertical_shift = weight_bits - kept_bits;
inline constexpr int horizontal_shift = weight_bits + kept_bits;

inline int weight_of(const Taps& taps, std::ptrdiff_t pixel, int tap) {
  return static_cast<std::int16_t>(taps.weights[pixel * taps.pairs + tap / 2] >> (16 * (tap % 2)));
}

/// Resizes a row in plain code, for inputs that are narrower than a vector and CPUs that have none.
inline void resize_plainly(const RenderJob& job, const InputRows& input, int row,
                           std::uint8_t* output) {
  const Taps& down = *job.vertical;
  const Taps& across = *job.horizontal;
  const auto [height, width] = job.input.size;
  const std::ptrdiff_t channels = job.input.channels;
  thread_local Scratch<int> scratch;
  int* blended = scratch.get(width * channels);
  std::fill_n(blended, width * channels, 1 << (vertical_shift - 1));
  for (int tap = 0; tap < std::min(2 * down.pairs, height - down.first[row]); ++tap) {
    const std::uint8_t* levels = input.at(down.first[row] + tap);
    const int weight = weight_of(down, row, tap);
    for (std::ptrdiff_t at = 0; at < width * channels; ++at) {
      blended[at] += levels[at] * weight;
    }
  }
  for (int x = 0; x < job.visible.width; ++x) {
    for (int channel = 0; channel < channels; ++channel) {
      const int* values = blended + across.first[x] * channels + channel;
      int sum = 1 << (horizontal_shift - 1);
      for (int tap = 0; tap < std::min(2 * across.pairs, width - across.first[x]); ++tap) {
        sum += (values[tap * channels] >> vertical_shift) * weight_of(across, x, tap);
      }
      *output++ = std::clamp(sum >> horizontal_shift, 0, 255);
    }
  }
}

#if HWY_TARGET == HWY_SCALAR

class RowResizer {
 public:
  explicit RowResizer(const RenderJob& job) : job_(job), input_(job) {}
  void resize(int row, std::uint8_t* output) const { resize_plainly(job_, input_, row, output); }

 private:
  const RenderJob& job_;
  InputRows input_;
};

#else

/// Makes the rows of a resized image, eight at a time. The vertical pass goes first, and leaves the
/// costlier horizontal one only the output's rows. For that they are transposed, so that a pixel's
/// channels of all eight fill a vector, and both passes run at full width with one weight a vector.
class RowResizer {
 public:
  explicit RowResizer(const RenderJob& job)
      : job_(job),
        input_(job),
        channels_(job.input.channels),
        input_length_(job.input.size.width * channels_),
        output_length_(job.visible.width * channels_) {
    if (job.horizontal != nullptr) {
      thread_local Scratch<std::int32_t> words;
      thread_local Scratch<std::uint8_t> levels;
      thread_local Scratch<const std::uint8_t*> pointers;
      // Taps of weight zero read past the end of the blended rows.
      input_stride_ = with_slack(input_length_ + 2 * channels_ * job.horizontal->pairs);
      output_stride_ = with_slack(output_length_);
      blended_ = on_line(words.get(group_rows * input_stride_ + line));
      columns_ = blended_ + group_rows / 2 * input_stride_;
      resized_columns_ = on_line(levels.get(2 * group_rows * output_stride_ + line));
      resized_ = resized_columns_ + group_rows * output_stride_;
      rows_ = pointers.get(std::size_t{2} * job.vertical->pairs);
    }
  }

  /// Writes one row of the visible part. They have to be asked for in order, from the first on.
  void resize(int row, std::uint8_t* output) const {
    if (input_length_ < static_cast<std::ptrdiff_t>(hn::Lanes(PairTag()))) {
      resize_plainly(job_, input_, row, output);
      return;
    }
    for (int next = 0; row == 0 && next < group_rows && next < job_.visible.height; ++next) {
      blend_vertically(next);
    }
    if (row % group_rows == 0) {
      rows_to_columns();
      with_count(job_.horizontal->pairs, [&](auto pairs) HWY_ATTR { blend_columns(pairs); });
      columns_to_rows();
    }
    // A row of the next group each time, so that the caller's memory traffic overlaps with work.
    if (row + group_rows < job_.visible.height) {
      blend_vertically(row + static_cast<int>(group_rows));
    }
    std::copy_n(resized_ + row % group_rows * output_stride_, output_length_, output);
  }

 private:
  using LevelsTag = hn::Rebind<std::uint8_t, HalfTag>;
  /// As many as 128 bits have halves.
  static constexpr std::ptrdiff_t group_rows = 8;
  /// Rows start on cache lines, so that vectors do not straddle two.
  static constexpr std::ptrdiff_t line = 64;

  static std::ptrdiff_t with_slack(std::ptrdiff_t length) {
    return divide_up(length + widest, line) * line + line / 4;
  }
  template <typename T>
  static T* on_line(T* memory) {
    return memory + -reinterpret_cast<std::uintptr_t>(memory) % line / sizeof(T);
  }

  /// An even row goes into the low halves of a row of words, and the next into the high ones.
  void blend_vertically(int row) const {
    const Taps& taps = *job_.vertical;
    for (int tap = 0; tap < 2 * taps.pairs; ++tap) {
      rows_[tap] = input_.at(std::min(taps.first[row] + tap, job_.input.size.height - 1));
    }
    const std::int32_t* weights = &taps.weights[static_cast<std::size_t>(row) * taps.pairs];
    std::int32_t* words = blended_ + row % group_rows / 2 * input_stride_;
    with_count(taps.pairs, [&](auto pairs) HWY_ATTR {
      row % 2 == 0 ? blend_rows<false>(weights, pairs, words)
                   : blend_rows<true>(weights, pairs, words);
    });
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

  template <bool is_high, typename Count>
  HWY_INLINE void blend_rows(const std::int32_t* row_weights, Count pairs,
                             std::int32_t* HWY_RESTRICT blended) const {
    const PairTag words;
    const hn::Rebind<std::uint8_t, PairTag> levels;
    const auto lanes = static_cast<std::ptrdiff_t>(hn::Lanes(words));
    const auto rows = at_hand<2>(rows_, pairs);
    const auto weights = at_hand<1>(row_weights, pairs);
    const std::ptrdiff_t length = input_length_;
    const auto blend = [&](std::ptrdiff_t at) HWY_ATTR {
      Words sum = hn::Set(words, 1 << (vertical_shift - 1));
      for (std::ptrdiff_t pair = 0; pair < pairs; ++pair) {
        const Words upper = hn::PromoteTo(words, hn::LoadU(levels, rows[2 * pair] + at));
        const Words lower = hn::PromoteTo(words, hn::LoadU(levels, rows[2 * pair + 1] + at));
        const Halves both = hn::BitCast(HalfTag(), hn::Or(upper, hn::ShiftLeft<16>(lower)));
        sum = hn::Add(sum, weighted(both, weights[pair]));
      }
      if constexpr (is_high) {
        const Halves both =
            paired<0>(hn::LoadU(words, blended + at), hn::ShiftRight<vertical_shift>(sum));
        hn::StoreU(hn::BitCast(words, both), words, blended + at);
      } else {
        hn::StoreU(hn::ShiftRight<vertical_shift>(sum), words, blended + at);
      }
    };
    for (std::ptrdiff_t at = 0; at < length - lanes; at += lanes) {
      blend(at);
    }
    blend(length - lanes);  // The input has no slack, so the last vector overlaps the one before.
  }

  void rows_to_columns() const {
    const PairTag words;
    const std::int32_t* HWY_RESTRICT rows = blended_;
    std::int32_t* HWY_RESTRICT columns = columns_;
    const std::size_t stride = input_stride_;
    for (std::size_t at = 0, end = input_length_; at < end; at += hn::Lanes(words)) {
      hn::StoreInterleaved4(hn::Load(words, rows + at), hn::Load(words, rows + stride + at),
                            hn::Load(words, rows + 2 * stride + at),
                            hn::Load(words, rows + 3 * stride + at), words, columns + 4 * at);
    }
  }

  /// Where a vector is longer than a pixel's channels, the next pixel overwrites the rest. The rows
  /// of a column come out in the order 0, 4, 1, 5, 2, 6, 3, 7.
  template <typename Count>
  HWY_INLINE void blend_columns(Count pairs) const {
    const HalfTag halves;
    const std::ptrdiff_t pixel = channels_ * group_rows;
    const std::int32_t* all_weights = job_.horizontal->weights.data();
    const auto* HWY_RESTRICT columns = reinterpret_cast<const std::int16_t*>(columns_);
    std::uint8_t* HWY_RESTRICT output = resized_columns_;
    for (const int first : job_.horizontal->first) {
      const auto weights = at_hand<1>(all_weights, pairs);
      for (std::ptrdiff_t lane = 0; lane < pixel; lane += static_cast<int>(hn::Lanes(halves))) {
        const std::int16_t* values = columns + first * pixel + lane;
        Words upper = hn::Set(PairTag(), 1 << (horizontal_shift - 1));
        Words lower = upper;
        for (std::ptrdiff_t pair = 0; pair < pairs; ++pair, values += 2 * pixel) {
          const Halves left = hn::LoadU(halves, values);
          const Halves right = hn::LoadU(halves, values + pixel);
          upper = hn::Add(upper, weighted(hn::InterleaveLower(halves, left, right), weights[pair]));
          lower = hn::Add(lower, weighted(hn::InterleaveUpper(halves, left, right), weights[pair]));
        }
        hn::StoreU(hn::DemoteTo(LevelsTag(), paired<horizontal_shift>(upper, lower)), LevelsTag(),
                   output + lane);
      }
      all_weights += pairs;
      output += pixel;
    }
  }

  void columns_to_rows() const {
    const hn::RebindToUnsigned<HalfTag> pairs;
    const auto* HWY_RESTRICT columns = reinterpret_cast<const std::uint16_t*>(resized_columns_);
    std::uint8_t* HWY_RESTRICT rows = resized_;
    const std::size_t stride = output_stride_;
    for (std::size_t at = 0, end = output_length_; at < end; at += hn::Lanes(pairs)) {
      const auto store = [&](auto levels, std::size_t row) HWY_ATTR {
        hn::StoreU(hn::DemoteTo(LevelsTag(), hn::BitCast(HalfTag(), levels)), LevelsTag(),
                   rows + row * stride + at);
      };
      const auto store_both = [&](auto both, std::size_t row) HWY_ATTR {
        store(hn::And(both, hn::Set(pairs, 0xFF)), row);
        store(hn::ShiftRight<8>(both), row + group_rows / 2);
      };
      auto first = hn::Zero(pairs);
      auto second = first;
      auto third = first;
      auto fourth = first;
      hn::LoadInterleaved4(pairs, columns + 4 * at, first, second, third, fourth);
      store_both(first, 0);
      store_both(second, 1);
      store_both(third, 2);
      store_both(fourth, 3);
    }
  }

  const RenderJob& job_;
  InputRows input_;
  std::ptrdiff_t channels_;
  std::ptrdiff_t input_length_;
  std::ptrdiff_t output_length_;
  std::ptrdiff_t input_stride_ = 0;
  std::ptrdiff_t output_stride_ = 0;
  const std::uint8_t** rows_ = nullptr;
  /// The group's rows after each step, in this order.
  std::int32_t* blended_ = nullptr;
  std::int32_t* columns_ = nullptr;
  std::uint8_t* resized_columns_ = nullptr;
  std::uint8_t* resized_ = nullptr;
};

#endif

}  // namespace stoker::image::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
