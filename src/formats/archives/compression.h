#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "io/file.h"

namespace stoker {

/// `detect` goes by the signatures of gzip and zstd. That of zlib is too weak, so a format has to
/// ask for it.
enum class FileCompression : std::uint8_t { detect, none, zlib };

/// The first `count` bytes of a file's contents, inflated if it is compressed.
std::string read_inflated_start(const fs::path& path, unsigned count,
                                FileCompression compression = FileCompression::detect);

/// Opens a file for random access. A compressed one is first inflated into a nameless temporary
/// file, which costs no memory and vanishes with the process.
std::unique_ptr<File> open_inflated(const fs::path& path,
                                    FileCompression compression = FileCompression::detect);

}  // namespace stoker
