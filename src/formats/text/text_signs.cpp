#include "formats/text/text_signs.h"

#include <algorithm>
#include <string>
#include <vector>

#include "base/encoding/text.h"
#include "formats/files/media.h"
#include "formats/text/text_file.h"

namespace stoker {
namespace {

std::vector<std::string_view> words_of(std::string_view line) {
  constexpr std::string_view separators = " \t\"',;|:";
  std::vector<std::string_view> words;
  while (!line.empty()) {
    const std::string_view word = line.substr(0, line.find_first_of(separators));
    if (!word.empty()) {
      words.push_back(word);
    }
    line.remove_prefix(std::min(word.size() + 1, line.size()));
  }
  return words;
}

/// A few words, of which the first is a path, an id or a file that exists, or the last a number.
/// `tries` is how many more words may be looked up in vain.
bool looks_like_entry(const fs::path& folder, std::string_view line, int& tries) {
  constexpr std::size_t max_words = 4;
  const std::vector<std::string_view> words = words_of(line);
  if (words.empty() || words.size() > max_words) {
    return false;
  }
  if (words[0].find_first_of("/\\_0123456789") != std::string_view::npos ||
      parse_integer(words.back()) || (tries > 0 && medium_by_content(folder / words[0]))) {
    return true;
  }
  --tries;
  return false;
}

/// The start alone, so that a large archive is refused without being read.
const std::string& decoded_start(const Candidate& file) {
  struct Start {
    std::string text;
  };
  const auto read = [&] {
    return Start{read_text_start(file.path, 1 << 16, file.options.encoding)};
  };
  return file.once(read).text;
}

}  // namespace

bool looks_like_text(std::string_view start) {
  // Terminal logs have escapes, and old files a form feed or a closing Ctrl-Z.
  const auto is_binary = [](std::uint8_t byte) {
    return byte < 0x20 && (byte < '\b' || byte > '\r') && byte != 0x1A && byte != 0x1B;
  };
  const std::string_view text = start.substr(0, 1024);
  return std::ranges::count_if(bytes_of(text), is_binary) <= std::ssize(text) / 100 + 1;
}

bool is_text(const Candidate& file) {
  const std::string& start = decoded_start(file);
  return !start.empty() && !medium_by_content(file.path) && looks_like_text(start);
}

bool mentions_sample_file(std::string_view line) {
  return std::ranges::any_of(
      words_of(line), [](std::string_view word) { return medium_by_name(word).has_value(); });
}

bool looks_like_list(const Candidate& file) {
  const fs::path& path = file.path;
  if (extension_of_text(path) == ".lst") {
    return true;
  }
  const std::string& start = decoded_start(file);
  std::vector<std::string_view> lines = split_lines(start);
  std::erase_if(lines, [](std::string_view line) { return trim(line).empty(); });
  lines.resize(std::min<std::size_t>(lines.size(), 1000));
  // Prose may mention a picture now and then.
  const auto mentions = std::ranges::count_if(lines, mentions_sample_file);
  int tries = 32;
  const auto entries = std::ranges::count_if(lines, [&](std::string_view line) {
    return looks_like_entry(path.parent_path(), line, tries);
  });
  return !lines.empty() && (50 * mentions >= std::ssize(lines) || 2 * entries >= std::ssize(lines));
}

bool is_named_as_json_lines(const fs::path& path) {
  const std::string extension = extension_of_text(path);
  return extension == ".jsonl" || extension == ".ndjson";
}

bool has_json_rows(const Candidate& file) {
  constexpr unsigned max_first_row_size = 1 << 22;
  const std::string extension = extension_of_text(file.path);
  if (is_named_as_json_lines(file.path)) {
    return true;
  }
  std::string start(trim(decoded_start(file)));
  if (start.starts_with('[')) {
    return extension == ".json" && trim(std::string_view(start).substr(1)).starts_with('{');
  }
  if (!start.starts_with("{\"")) {
    return false;
  }
  if (split_lines(start).size() == 1) {
    start = trim(read_text_start(file.path, max_first_row_size, file.options.encoding));
  }
  const std::string_view first = split_lines(start)[0];
  return trim(first).ends_with('}') &&
         trim(std::string_view(start).substr(first.size())).starts_with('{');
}

}  // namespace stoker
