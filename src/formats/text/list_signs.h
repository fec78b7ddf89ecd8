#pragma once

// Telling a list of files from other text. Where in doubt it is a list: that costs a message which
// says how to read the lines, while a broken list that passed for text would go unnoticed.

#include <string_view>

#include "io/file.h"

namespace stoker {

/// Whether a word of the line ends as the name of an image, audio or .npy file does.
bool mentions_sample_file(std::string_view line);

/// Whether a text file's name or decoded start shows a list or a table, sound or not.
bool looks_like_list(const fs::path& path, std::string_view start);

}  // namespace stoker
