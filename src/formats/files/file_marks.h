#pragma once

// What files add to a source's fingerprint and stamp.

#include <functional>
#include <string>

#include "base/encoding/checksum.h"
#include "io/file.h"

namespace stoker {

/// Adds a file's size and its bytes: all of them up to 64 MiB, and of a larger file that many from
/// evenly spread places, so that a run does not start by reading its whole data set.
void mark_contents(Hasher& hasher, const File& file);

/// Calls its argument with the path of each of a source's files, in order.
using FileWalk = std::function<void(const std::function<void(const fs::path&)>&)>;

/// The fingerprint with each file's size and time of change. A missing file is left for reading to
/// report.
std::string stamp_of(const std::string& fingerprint, const FileWalk& walk);

/// Covers the size of every file, and the bytes of all of them up to 256 MiB or 20,000 files.
/// Beyond that it reads about so many, evenly spread. A missing file is left for reading to report.
std::string hash_of_files(const FileWalk& walk);

}  // namespace stoker
