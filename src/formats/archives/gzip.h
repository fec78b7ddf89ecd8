#pragma once

#include <memory>
#include <string>

#include "io/file.h"

namespace stoker {

/// The first `count` bytes of a file's contents, inflated if it is gzip.
std::string read_inflated_start(const fs::path& path, unsigned count);

/// Opens a file for random access. A gzip file is first inflated into a nameless temporary file,
/// which costs no memory and vanishes with the process.
std::unique_ptr<File> open_inflated(const fs::path& path);

}  // namespace stoker
