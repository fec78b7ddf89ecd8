#include "formats/archives/stored_crc.h"

#include <isa-l/crc.h>
#include <zlib.h>

#include <algorithm>

#include "base/threads/host.h"

namespace stoker {
namespace {

constexpr std::uint64_t crc_piece_size = std::uint64_t{4} << 20;

}  // namespace

StoredCrc::StoredCrc(FileRange range, std::uint32_t expected)
    : range_(std::move(range)), expected_(expected), pieces_(range_.size / crc_piece_size + 1) {}

void StoredCrc::check() {
  if (matches_) {
    return;
  }
  for (std::size_t piece = next_piece_++; piece < pieces_.size(); piece = next_piece_++) {
    crc_of_piece(piece);
  }
  uLong crc = 0;
  for (std::size_t piece = 0; piece < pieces_.size(); ++piece) {
    crc = crc32_combine(crc, crc_of_piece(piece), static_cast<z_off_t>(size_of_piece(piece)));
  }
  if (crc != expected_) {
    throw DataError("damaged zip: the member's CRC does not match");
  }
  matches_ = true;
}

std::uint32_t StoredCrc::crc_of_piece(std::size_t piece) {
  if (pieces_[piece] == 0) {
    check_interrupt();
    const Array bytes(byte_type(size_of_piece(piece)));
    range_.file->read_at(range_.offset + piece * crc_piece_size, bytes.bytes());
    pieces_[piece] = std::uint64_t{crc32_gzip_refl(0, bytes.data(), bytes.bytes().size())} + 1;
  }
  return static_cast<std::uint32_t>(pieces_[piece] - 1);
}

std::uint64_t StoredCrc::size_of_piece(std::size_t piece) const {
  return std::min(crc_piece_size, range_.size - piece * crc_piece_size);
}

}  // namespace stoker
