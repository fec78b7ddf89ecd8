#pragma once

// Files of text, plain or compressed. `encoding` is that of OpenOptions.

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "io/file.h"

namespace stoker {

inline constexpr std::string_view utf8_mark = "\xEF\xBB\xBF";

inline std::string_view without_utf8_mark(std::string_view line) {
  return line.substr(line.starts_with(utf8_mark) ? utf8_mark.size() : 0);
}

/// In lower case, and below that of the compression: ".csv" for "a.CSV.gz".
std::string extension_of_text(const fs::path& path);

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

struct TextLine {
  /// Without its end, which is LF, CRLF or CR. Nor has it a byte order mark, which any line may
  /// start with where files were joined.
  std::string_view text;
  std::uint64_t offset;
  /// From 1.
  std::int64_t number;
};

/// Visits the lines of a file of UTF-8, while `visit` returns true.
void for_each_line(const File& file, const std::function<bool(const TextLine&)>& visit);

/// Throws DataError, which names the option 'encoding', unless it is UTF-8 without zero bytes.
/// Those are found in UTF-16 and in what is not text.
void check_text_line(std::string_view line);

/// The offset of each of those lines.
std::vector<std::uint64_t> find_line_starts(const File& file);

}  // namespace stoker
