#pragma once

#include "image/codecs/jpeg/jpeg_huffman.h"
#include "image/codecs/jpeg/jpeg_index.h"

namespace stoker::image {

/// Gives libjpeg a rectangle of an indexed scan's units as if they were a whole image, and decodes
/// only the tiles that hold them. Each row of those has to end as the index says that the next tile
/// starts, so a wrong entry is found by every crop that uses it. One a thread may exist at a time.
class TileReader final : public BlockSource {
 public:
  /// Covers `region` of the pixels, and starts on the edge of a unit. Borrows `scan` and `index`.
  TileReader(const Scan& scan, Bytes index, const Rect& region);

  /// The pixels of the image that it stands for.
  const Rect& covered() const { return covered_; }

  void next_unit(JBLOCKROW* blocks) noexcept override;
  /// Throws DataError if any unit so far was not as the index says.
  void check() const;

 private:
  void allocate();
  /// Decodes as many of the next rows as there are lanes.
  void decode_band();

  const Scan& scan_;
  TileIndex index_;
  Codes codes_;
  Rect covered_;
  /// The units to give.
  Rect units_;
  /// The tiles that hold them, and the column at which those start.
  int first_tile_;
  int end_tile_;
  int first_column_;
  /// The coefficients of a row of those tiles.
  std::size_t row_length_;

  std::uint8_t* bits_ = nullptr;
  JCOEF* band_ = nullptr;

  /// Counted from the first of `units_`.
  int next_row_ = 0;
  int units_left_in_row_ = 0;
  const JCOEF* next_block_ = nullptr;
  bool is_sound_ = true;
};

}  // namespace stoker::image
