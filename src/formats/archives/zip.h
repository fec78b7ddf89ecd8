#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "io/file.h"

namespace stoker {

/// A run of bytes in an open file.
struct FileRange {
  std::shared_ptr<const File> file;
  std::uint64_t offset = 0;
  std::uint64_t size = 0;
};

class ZipArchive;

/// The members of one archive share it, so only one thread at a time may read them.
struct ZipMember {
  /// The first `count` bytes, or all of a shorter member.
  std::string read_start(std::size_t count) const;

  /// For random access. A stored member is left in place, for a StoredCrc to check; a
  /// compressed one is inflated into a nameless file.
  FileRange open() const;

  std::shared_ptr<ZipArchive> archive;
  std::uint64_t index = 0;
  std::string name;
  std::uint64_t size = 0;
  std::uint32_t crc = 0;
  bool is_stored = false;
};

std::vector<ZipMember> list_zip(const fs::path& path);

}  // namespace stoker
