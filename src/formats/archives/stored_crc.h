#pragma once

#include <atomic>
#include <cstdint>
#include <vector>

#include "formats/archives/zip.h"

namespace stoker {

/// The CRC of a zip's member that is read in place. It covers the whole member, so checking it is
/// put off until a part is needed. Threads that need one at once share the work. None waits for
/// another, so a forked child can finish it.
class StoredCrc {
 public:
  StoredCrc(FileRange range, std::uint32_t expected);

  /// Throws DataError unless it matches. Only the first call takes time.
  void check();

 private:
  std::uint32_t crc_of_piece(std::size_t piece);
  std::uint64_t size_of_piece(std::size_t piece) const;

  FileRange range_;
  std::uint32_t expected_;
  /// Each piece's CRC plus 1, or 0 while that is unknown.
  std::vector<std::atomic<std::uint64_t>> pieces_;
  std::atomic<std::size_t> next_piece_ = 0;
  std::atomic<bool> matches_ = false;
};

}  // namespace stoker
