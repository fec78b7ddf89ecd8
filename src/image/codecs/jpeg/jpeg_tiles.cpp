#include "image/codecs/jpeg/jpeg_tiles.h"

#include <algorithm>
#include <array>
#include <cstring>

namespace stoker::image {

TileReader::TileReader(const Scan& scan, Bytes index, const Rect& region)
    : scan_(scan),
      index_(index, scan),
      codes_(scan),
      covered_(scan.from_unit_edge(region)),
      units_(scan.units_of(region)),
      first_tile_(units_.x / index_.tile_width()),
      end_tile_(divide_up(units_.x + units_.width, index_.tile_width())),
      first_column_(first_tile_ * index_.tile_width()),
      row_length_(std::size_t{DCTSIZE2} * scan.blocks *
                  (std::min(end_tile_ * index_.tile_width(), scan.columns) - first_column_)) {
  allocate();
}

/// Also checks that the rows lie in the file, in order, since later nothing may be thrown.
void TileReader::allocate() {
  std::uint32_t last_end = 0;
  std::size_t longest_row = 0;
  for (int row = units_.y; row < units_.y + units_.height; ++row) {
    const std::uint32_t begin = index_.start(row, first_tile_).position;
    const std::uint32_t end = index_.start(row, end_tile_).position;
    if (begin < last_end || end <= begin || end > 8 * scan_.data.size()) {
      throw_wrong_index();
    }
    last_end = end;
    longest_row = std::max<std::size_t>(longest_row, (end - begin) / 8 + 2);
  }
  thread_local Scratch<std::uint8_t> bits;
  thread_local Scratch<JCOEF> band;
  bits_ = bits.get(lane_count * longest_row + row_length_ * Symbol::max_bytes);
  band_ = band.get(lane_count * row_length_);
}

void TileReader::next_unit(JBLOCKROW* blocks) noexcept {
  if (units_left_in_row_ == 0) {
    const int lane = next_row_ % lane_count;
    if (lane == 0) {
      decode_band();
    }
    next_block_ = band_ + lane * row_length_ + (units_.x - first_column_) * scan_.blocks * DCTSIZE2;
    units_left_in_row_ = units_.width;
    ++next_row_;
  }
  --units_left_in_row_;
  for (int block = 0; block < scan_.blocks; ++block, next_block_ += DCTSIZE2) {
    std::memcpy(blocks[block], next_block_, sizeof(JBLOCK));
  }
}

void TileReader::check() const {
  if (!is_sound_) {
    throw_wrong_index();
  }
}

void TileReader::decode_band() {
  const int first_row = units_.y + next_row_;
  const int rows = std::min(lane_count, units_.height - next_row_);
  std::array<Lane, lane_count> lanes;
  std::array<std::uint64_t, lane_count> ends{};
  std::uint8_t* next = bits_;
  for (int lane = 0; lane < rows; ++lane) {
    const auto [begin, predictors] = index_.start(first_row + lane, first_tile_);
    const std::uint32_t end = index_.start(first_row + lane, end_tile_).position;
    lanes[lane] = {8 * static_cast<std::uint64_t>(next - bits_) + begin % 8, predictors,
                   band_ + lane * row_length_, band_ + (lane + 1) * row_length_};
    next = unstuff(scan_.data.subspan(begin / 8, end / 8 - begin / 8), next);
    ends[lane] = 8 * (next - bits_) + end % 8;
    *next++ = end % 8 == 0 ? 0 : scan_.data[end / 8];
  }
  std::fill_n(band_, rows * row_length_, 0);
  is_sound_ &= decode_lanes(scan_, codes_, bits_, lanes);
  for (int lane = 0; lane < rows; ++lane) {
    is_sound_ &= lanes[lane].position == ends[lane] &&
                 lanes[lane].predictors == index_.start(first_row + lane, end_tile_).predictors;
  }
}

}  // namespace stoker::image
