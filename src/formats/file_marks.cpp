#include "formats/file_marks.h"

#include <sys/stat.h>

#include <algorithm>
#include <vector>

#include "base/host.h"

namespace stoker {

void mark_contents(Hasher& hasher, const File& file) {
  constexpr std::uint64_t piece_size = std::uint64_t{1} << 20;
  constexpr std::uint64_t max_pieces = 64;
  const std::uint64_t size = file.size();
  hasher.add(static_cast<std::int64_t>(size));
  std::vector<std::uint8_t> buffer(piece_size);
  for (std::uint64_t at = 0; at < size; at += std::max(piece_size, size / max_pieces)) {
    check_interrupt();
    buffer.resize(std::min(piece_size, size - at));
    file.read_at(at, buffer);
    hasher.add_bytes(buffer);
  }
}

void mark_status(Hasher& hasher, const fs::path& path) {
  check_interrupt();
  struct stat status {};
  ::stat(path.c_str(), &status);
  hasher.add(status.st_size);
  hasher.add(status.st_mtim.tv_sec);
  hasher.add(status.st_mtim.tv_nsec);
}

}  // namespace stoker
