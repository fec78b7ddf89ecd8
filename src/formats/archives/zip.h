#pragma once

// As much of the zip format as .npz files need. minizip is not used, since its version 1.1, which
// Debian 12 has, gives 0xFFFFFFFF for every zip64 size and offset.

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

struct ZipMember {
  std::string name;
  std::uint64_t size = 0;
  std::uint64_t stored_size = 0;
  std::uint64_t header_offset = 0;
  std::uint32_t crc = 0;
  std::uint16_t method = 0;
  bool is_encrypted = false;
};

/// The directory of a zip or zip64 archive.
std::vector<ZipMember> list_zip(const fs::path& archive);

/// The first `count` bytes of a member, or all of a shorter one.
std::string read_zip_start(const fs::path& archive, const ZipMember& member, std::size_t count);

/// A member for random access. A stored one is left in place, where its CRC is not checked; a
/// deflated one is inflated into a nameless file.
FileRange open_zip_member(const fs::path& archive, const ZipMember& member);

}  // namespace stoker
