#pragma once

#include <array>
#include <cstdint>

#include "image/codecs/jpeg/jpeg_codes.h"

/// Huffman decoding of two rows of units at once. Each symbol depends on the one before it, so a
/// single row leaves much of a CPU idle. More rows than two do not fit its registers.
namespace stoker::image {

inline constexpr int lane_count = 2;

/// The decoding of one row. Its position and predictors move on to the row's end.
struct Lane {
  /// In bits.
  std::uint64_t position = 0;
  Predictors predictors{};
  /// The blocks of whole units: zeros, to be overwritten where there is a value. Both are null if
  /// the lane is not used.
  JCOEF* begin = nullptr;
  JCOEF* end = nullptr;
};

/// Decodes a row for each lane from unstuffed `data`. Returns false at a code that is in no table.
/// Damaged data is read beyond its end, by at most Symbol::max_bytes for each coefficient of a row.
bool decode_lanes(const Scan& scan, const Codes& codes, const std::uint8_t* data,
                  std::array<Lane, lane_count>& lanes);

}  // namespace stoker::image
