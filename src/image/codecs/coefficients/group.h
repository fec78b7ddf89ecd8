#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <vector>

#include "base/encoding/bytes.h"

/// A JPEG's quantized DCT coefficients, stored for vector code. Sixteen blocks make a group, with
/// a block in each lane, so that neither unpacking nor the inverse DCT moves values between lanes.
/// docs/reference/pack-format.md gives the bytes.
namespace stoker::image::coefficients {

inline constexpr int block_side = 8;
inline constexpr int block_size = block_side * block_side;
/// In blocks, and in samples.
inline constexpr int group_side = 4;
inline constexpr int group_samples = group_side * block_side;
inline constexpr int group_lanes = group_side * group_side;

/// Eight lanes are a strip that is two blocks wide. So each 128 bits of a vector, however long it
/// is, turn into 16 samples that follow those of the last.
constexpr int lane_of(int column, int row) { return column / 2 * 8 + row * 2 + column % 2; }

/// The earlier lane, a neighbour, from whose DC coefficient that of `lane` is predicted.
constexpr int predictor_of(int lane) { return lane == 8 ? 1 : lane - 2 + lane % 2; }

/// Where in a block, row by row, each coefficient of JPEG's zigzag order is.
inline constexpr std::array<std::uint8_t, block_size> zigzag = [] {
  std::array<std::uint8_t, block_size> order{};
  std::size_t next = 0;
  for (int diagonal = 0; diagonal < 2 * block_side - 1; ++diagonal) {
    for (int step = 0; step <= diagonal; ++step) {
      const int x = diagonal % 2 == 0 ? step : diagonal - step;
      if (const int y = diagonal - x; x < block_side && y < block_side) {
        order[next++] = y * block_side + x;
      }
    }
  }
  return order;
}();

/// A slice is one coefficient of all lanes. In mode 0 it is all zeros, and in any other it has Rice
/// codes with one low bit fewer than the mode.
inline constexpr int last_mode = 9;
inline constexpr int mode_before_first = 6;

/// The limit on a coefficient's magnitude in an 8-bit JPEG. Only DC may go one lower.
inline constexpr int max_coefficient = 1023;

/// So many bytes must be readable after a group, since vectors load past its end.
inline constexpr std::size_t group_slack = 16;

/// A group's coefficients, each for all lanes, with a block's going row by row.
struct alignas(2 * group_lanes) GroupValues {
  std::array<std::array<std::int16_t, group_lanes>, block_size> slices;
};

/// The parts of a stored group, which it borrows.
struct Group {
  static constexpr std::size_t header_size = 5;
  static constexpr std::size_t max_unary_size = 2047;

  /// Those after them, in zigzag order, are all zeros.
  int slice_count = 0;
  int first_dc = 0;
  Bytes unary;
  Bytes low_bits;
};

/// Removes the first group from `rest`, unless that is too short for it.
std::optional<Group> take_group(Bytes& rest);

/// Appends a group. Its coefficients are within `max_coefficient`.
void write_group(const GroupValues& values, std::vector<std::uint8_t>& output);

}  // namespace stoker::image::coefficients
