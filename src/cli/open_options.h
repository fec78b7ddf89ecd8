#pragma once

#include <CLI/CLI.hpp>

#include "stoker/formats/open.h"

namespace stoker::cli {

/// The options of `open`, under their own names. It begins a group in the help, and so comes after
/// a command's own options.
void add_open_options(CLI::App& command, OpenOptions& options);

}  // namespace stoker::cli
