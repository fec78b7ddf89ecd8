#pragma once

#include <cstdint>
#include <memory>

#include "io/file.h"

namespace stoker {

/// An empty file in TMPDIR, to append to and to read. It costs no memory and vanishes with the
/// process. Throws IoError if there is no room for the `expected_size`.
std::unique_ptr<File> create_nameless_file(std::uint64_t expected_size = 0);

}  // namespace stoker
