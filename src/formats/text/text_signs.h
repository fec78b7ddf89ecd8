#pragma once

// Telling lists of files and rows of JSON from other text. Where in doubt it is a list: that costs
// a message which says how to read the lines, while a broken list that passed for text would go
// unnoticed.

#include <string_view>

#include "formats/registry.h"

namespace stoker {

/// Whether a file's first bytes may be text. They are decoded, or in an encoding like ASCII.
bool looks_like_text(std::string_view start);
/// The same of a file, which must also be neither empty nor an image.
bool is_text(const Candidate& file);

/// Whether a word of the line ends as the name of an image, audio or .npy file does.
bool mentions_sample_file(std::string_view line);

/// Whether a text file's name or start shows a list, sound or not.
bool looks_like_list(const Candidate& file);

/// Whether they show JSON Lines, or a JSON list of objects.
bool has_json_rows(const Candidate& file);

bool is_named_as_json_lines(const fs::path& path);

}  // namespace stoker
