#pragma once

#include "image/codecs/coefficients/group.h"

/// The tables with which a group is unpacked without a branch that depends on its values.
namespace stoker::image::coefficients {

/// What a byte of unary codes holds. A code is some zeros and a one, from the lowest bit on.
struct UnaryByte {
  /// For each code that ends here, a byte with the zeros that it has here.
  std::uint64_t zeros = 0;
  std::uint16_t code_count = 0;
  /// The zeros after the last code, and a mask that keeps those before the byte if there is none.
  std::uint16_t zeros_left = 0;
  std::uint16_t carried = 0xFF;
};

inline constexpr std::array<UnaryByte, 256> unary_bytes = [] {
  std::array<UnaryByte, 256> table{};
  for (std::size_t byte = 0; byte < table.size(); ++byte) {
    UnaryByte& entry = table[byte];
    for (int bit = 0; bit < 8; ++bit) {
      if ((byte >> bit & 1) == 0) {
        ++entry.zeros_left;
        continue;
      }
      entry.zeros |= std::uint64_t{entry.zeros_left} << (8 * entry.code_count++);
      entry.zeros_left = 0;
      entry.carried = 0;
    }
  }
  return table;
}();

/// How the lanes of a slice get their low bits. Multiplications stand in for shifts by lane, which
/// not every CPU has.
struct alignas(128) ModeTable {
  /// The two bytes in which each lane's bits lie, and the factor that moves those to the top.
  std::array<std::uint8_t, 2 * group_lanes> bytes{};
  std::array<std::uint16_t, group_lanes> lifts{};
  /// Two to the number of low bits, in every lane; or zero in mode 0.
  std::array<std::uint16_t, group_lanes> scales{};
  /// What the slice takes of both streams.
  std::size_t code_count = 0;
  std::size_t low_size = 0;
};

inline constexpr std::array<ModeTable, last_mode + 1> mode_tables = [] {
  std::array<ModeTable, last_mode + 1> tables{};
  for (std::size_t bits = 0; bits < last_mode; ++bits) {
    ModeTable& table = tables[bits + 1];
    table.code_count = group_lanes;
    table.low_size = bits * group_lanes / 8;
    for (std::size_t lane = 0; lane < group_lanes; ++lane) {
      const std::size_t start = lane * bits;
      table.bytes[2 * lane] = start / 8;
      table.bytes[2 * lane + 1] = (start / 8 + 1) % group_slack;
      table.lifts[lane] = static_cast<std::uint16_t>(1 << (16 - bits - start % 8));
      table.scales[lane] = 1 << bits;
    }
  }
  return tables;
}();

}  // namespace stoker::image::coefficients
