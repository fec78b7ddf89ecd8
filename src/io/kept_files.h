#pragma once

#include <memory>

#include "io/file.h"

namespace stoker {

/// For a source of many files. Returns `file`, to be kept open, or else closes it and returns null,
/// and the source opens it for each read. All files that are kept in this way take at most a
/// quarter of the descriptors that the process may have.
std::shared_ptr<File> keep_open_within_budget(std::unique_ptr<File> file);

}  // namespace stoker
