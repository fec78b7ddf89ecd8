#pragma once

#include <string>

#include "stoker/formats/open.h"

namespace stoker::cli {

/// The line of Python that opens `path` with these options.
std::string python_call(const std::string& path, const OpenOptions& options);

}  // namespace stoker::cli
