// From a stored group to coefficients. Highway includes it once for each instruction set.
#if defined(STOKER_IMAGE_UNPACK_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef STOKER_IMAGE_UNPACK_INL_H
#undef STOKER_IMAGE_UNPACK_INL_H
#else
#define STOKER_IMAGE_UNPACK_INL_H
#endif

#include <hwy/highway.h>

#include "image/codecs/coefficients/kernels.h"
#include "image/codecs/coefficients/unpack_tables.h"

HWY_BEFORE_NAMESPACE();
namespace stoker::image::coefficients::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

/// Writes a byte for each code, and perhaps 8 more. Returns their end.
HWY_INLINE std::uint8_t* read_unary(Bytes stream, std::uint8_t* HWY_RESTRICT codes) {
  std::uint64_t zeros = 0;
#pragma GCC unroll 2
  for (const std::uint8_t byte : stream) {
    const UnaryByte& entry = unary_bytes[byte];
    const std::uint64_t ending = entry.zeros + zeros;
    zeros = (zeros & entry.carried) + entry.zeros_left;
    const std::size_t count = entry.code_count;
    std::memcpy(codes, &ending, sizeof(ending));
    codes += count;
  }
  return codes;
}

/// Joins the quotients and low bits of a slice, restores the signs, and multiplies by `step`.
HWY_INLINE void unpack_slice(const ModeTable& mode, const std::uint8_t* quotients,
                             const std::uint8_t* low_bits, std::int16_t step,
                             std::int16_t* HWY_RESTRICT slice) {
#if HWY_TARGET == HWY_SCALAR  // Its single lane cannot look bytes up.
  for (std::size_t lane = 0; lane < group_lanes; ++lane) {
    const unsigned word = low_bits[mode.bytes[2 * lane]] | low_bits[mode.bytes[2 * lane + 1]] << 8;
    const unsigned low = (word * mode.lifts[lane] & 0xFFFF) * mode.scales[lane] >> 16;
    const unsigned code = quotients[lane] * mode.scales[lane] + low;
    slice[lane] = static_cast<std::int16_t>((code >> 1 ^ -(code & 1)) * step);
  }
#else
  const hn::CappedTag<std::uint16_t, group_lanes> codes;
  const hn::RebindToSigned<decltype(codes)> values;
  const hn::Repartition<std::uint8_t, decltype(codes)> bytes;
  const hn::Rebind<std::uint8_t, decltype(codes)> narrow;
  const auto stored = hn::LoadDup128(bytes, low_bits);
  for (std::size_t lane = 0; lane < group_lanes; lane += hn::Lanes(codes)) {
    const auto scale = hn::Load(codes, &mode.scales[lane]);
    const auto words =
        hn::BitCast(codes, hn::TableLookupBytes(stored, hn::Load(bytes, &mode.bytes[2 * lane])));
    const auto low = hn::MulHigh(hn::Mul(words, hn::Load(codes, &mode.lifts[lane])), scale);
    const auto high = hn::Mul(hn::PromoteTo(codes, hn::LoadU(narrow, quotients + lane)), scale);
    const auto code = hn::Add(high, low);
    const auto sign = hn::Neg(hn::BitCast(values, hn::And(code, hn::Set(codes, 1))));
    const auto value = hn::Xor(hn::BitCast(values, hn::ShiftRight<1>(code)), sign);
    hn::Store(hn::Mul(value, hn::Set(values, step)), values, slice + lane);
  }
#endif
}

HWY_INLINE void add_predictions(int first, std::int16_t* slice) {
  std::array<int, group_lanes> sums{first + slice[0]};
  slice[0] = static_cast<std::int16_t>(sums[0]);
#pragma GCC unroll 16
  for (int lane = 1; lane < group_lanes; ++lane) {
    sums[lane] = sums[predictor_of(lane)] + slice[lane];
    slice[lane] = static_cast<std::int16_t>(sums[lane]);
  }
}

/// Writes the group's dequantized slices, `stride` values apart, into memory that is all zeros.
template <std::ptrdiff_t stride>
HWY_INLINE bool unpack(const Group& group, const Steps& steps, std::int16_t* HWY_RESTRICT slices) {
  std::array<std::uint8_t, 8 * Group::max_unary_size + group_lanes> codes;
  std::uint8_t* const codes_end = read_unary(group.unary, codes.data());
  std::memset(codes_end, 0, group_lanes);
  const std::uint8_t* quotients = &codes[group.slice_count];
  const std::uint8_t* low_bits = group.low_bits.data();
  const std::uint8_t* const low_end = low_bits + group.low_bits.size();
  unsigned mode = mode_before_first;
  for (std::ptrdiff_t index = 0, count = group.slice_count; index < count; ++index) {
    if (HWY_UNLIKELY(quotients > codes_end || low_bits > low_end)) {
      return false;
    }
    mode += codes[index] >> 1 ^ -(codes[index] & 1);
    if (HWY_UNLIKELY(mode > last_mode)) {
      return false;
    }
    const ModeTable& table = mode_tables[mode];
    unpack_slice(table, quotients, low_bits, steps[index], slices + zigzag[index] * stride);
    quotients += table.code_count;
    low_bits += table.low_size;
  }
  add_predictions(group.first_dc * steps[0], slices);
  return quotients == codes_end && low_bits == low_end;
}

}  // namespace stoker::image::coefficients::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
