#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "io/file.h"

namespace stoker {

/// `detect` goes by gzip's signature. That of zlib is too weak, so a format has to ask for it.
enum class Compression : std::uint8_t { detect, none, zlib };

/// The first `count` bytes of a file's contents, inflated if it is gzip.
std::string read_inflated_start(const fs::path& path, unsigned count,
                                Compression compression = Compression::detect);

/// Opens a file for random access. A gzip file is first inflated into a nameless temporary file,
/// which costs no memory and vanishes with the process.
std::unique_ptr<File> open_inflated(const fs::path& path,
                                    Compression compression = Compression::detect);

}  // namespace stoker
