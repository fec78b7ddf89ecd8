#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <vector>

#include "image/codecs/jpeg/jpeg_library.h"
#include "image/pixels.h"

namespace stoker::image {

/// Each component's last DC coefficient, modulo 2^16. The next is coded as a difference from it.
using Predictors = std::array<std::uint16_t, MAX_COMPS_IN_SCAN>;

/// The one Huffman scan of a baseline JPEG. Its data is a grid of units (MCUs), row by row, each of
/// a few blocks of 64 coefficients. It borrows from the library's state and from the file.
struct Scan {
  /// The scan whose header the library has just read, unless the file is of another sort.
  static std::optional<Scan> of(JpegLibrary& library);

  /// A region of the pixels, extended up and left to where a unit starts, and the units in that.
  Rect from_unit_edge(const Rect& region) const;
  Rect units_of(const Rect& region) const;
  /// A JPEG header for such a region alone. It has no tables: libjpeg keeps those of the file.
  std::vector<std::uint8_t> header_for(const Rect& covered) const;

  /// From its first byte to the end of the file.
  Bytes data;
  /// The pixels of a unit.
  Size unit;
  int rows = 0;
  int columns = 0;
  int restart_interval = 0;
  int components = 0;
  /// The blocks of a unit, and the component of each.
  int blocks = 0;
  std::array<std::uint8_t, D_MAX_BLOCKS_IN_MCU> component_of{};
  const jpeg_decompress_struct* state = nullptr;
};

/// Copies a part of a scan's data without the zero that follows each 0xFF. A restart marker becomes
/// 16 ones, which no code matches. Returns the end of what it wrote, which is no longer.
std::uint8_t* unstuff(Bytes data, std::uint8_t* output);

inline constexpr int restart_bits = 16;

/// Whether unstuffed bits, from the highest down, start with a restart marker or its padding.
inline bool starts_with_restart(std::uint64_t window) {
  return ~window >> (64 - restart_bits) == 0;
}

}  // namespace stoker::image
