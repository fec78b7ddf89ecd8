#pragma once

// Files of text, plain or gzip. `encoding` is that of OpenOptions.

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "io/file.h"

namespace stoker {

inline constexpr std::string_view utf8_mark = "\xEF\xBB\xBF";

/// The first `count` bytes, as `decode_start` gives them.
std::string read_text_start(const fs::path& path, unsigned count, const std::string& encoding);

/// The whole text, as `decode_text` gives it.
std::string read_text_file(const fs::path& path, const std::string& encoding);

/// Its lines that are not blank, trimmed.
std::vector<std::string> read_names(const fs::path& path, const std::string& encoding);

/// The text as UTF-8, for random access. Another encoding is converted into a nameless file. UTF-8
/// is left as it is, with its mark, and the caller checks what it reads.
std::unique_ptr<File> open_text(const fs::path& path, const std::string& encoding);

std::string read_piece(const File& file, std::uint64_t offset, std::uint64_t size);

/// 0, and the offset after each line end in a file of UTF-8.
std::vector<std::uint64_t> find_line_starts(const File& file);

}  // namespace stoker
