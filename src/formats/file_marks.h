#pragma once

// What files add to a source's fingerprint and stamp.

#include "base/checksum.h"
#include "base/file.h"

namespace stoker {

/// Adds a file's size and its bytes: all of them up to 64 MiB, and of a larger file that many from
/// evenly spread places, so that a run does not start by reading its whole data set.
void mark_contents(Hasher& hasher, const File& file);

/// Adds a file's size and time of change, or zeros for a missing file, which reading will report.
void mark_status(Hasher& hasher, const fs::path& path);

}  // namespace stoker
