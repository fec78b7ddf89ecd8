#pragma once

#include <cstdint>
#include <vector>

#include "image/codecs/jpeg/jpeg_scan.h"

/// The index that lets a baseline JPEG be decoded from the middle. A tile is a few units in a row,
/// and the index has the decoder's state before each, and after the last.
/// docs/reference/pack-format.md gives its bytes.
namespace stoker::image {

struct TileStart {
  /// In bits from the start of the scan's data, as the file has it. It lies before any restart.
  std::uint32_t position = 0;
  Predictors predictors{};

  bool operator==(const TileStart&) const = default;
};

[[noreturn]] void throw_wrong_index();

/// Reads an index, which it borrows.
class TileIndex {
 public:
  /// Throws DataError if it cannot be of this scan. What its entries say is for the caller to
  /// check.
  TileIndex(Bytes index, const Scan& scan);

  /// In units. The last tile of a row may be narrower.
  int tile_width() const { return tile_width_; }
  /// The tile after a row's last is the first of the next row.
  TileStart start(int row, int tile) const;

 private:
  Bytes entries_;
  int components_;
  int tile_width_ = 0;
  int tiles_in_row_ = 0;
};

/// The index with the narrowest tiles that fits `max_bytes`. It is empty if none does, or if the
/// scan's data is not exactly as the standard says.
std::vector<std::uint8_t> make_tile_index(const Scan& scan, std::size_t max_bytes);

}  // namespace stoker::image
