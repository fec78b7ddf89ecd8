#include "formats/text/list_signs.h"

#include <algorithm>
#include <string>
#include <vector>

#include "base/encoding/text.h"
#include "formats/files/media.h"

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
bool looks_like_entry(const fs::path& folder, std::string_view line) {
  constexpr std::size_t max_words = 4;
  const std::vector<std::string_view> words = words_of(line);
  if (words.empty() || words.size() > max_words) {
    return false;
  }
  return words[0].find_first_of("/\\_0123456789") != std::string_view::npos ||
         parse_integer(words.back()) || medium_by_content(folder / words[0]);
}

}  // namespace

bool mentions_sample_file(std::string_view line) {
  return std::ranges::any_of(
      words_of(line), [](std::string_view word) { return medium_by_name(word).has_value(); });
}

bool looks_like_list(const fs::path& path, std::string_view start) {
  const std::string extension = lower_case(path.extension().string());
  if (extension == ".csv" || extension == ".tsv" || extension == ".lst") {
    return true;
  }
  std::vector<std::string_view> lines = split_lines(start);
  std::erase_if(lines, [](std::string_view line) { return trim(line).empty(); });
  lines.resize(std::min<std::size_t>(lines.size(), 1000));
  if (!lines.empty() && trim(lines[0]).starts_with("{\"")) {
    return false;  // JSON lines, which may well mention images.
  }
  // Prose may mention a picture now and then.
  const auto mentions = std::ranges::count_if(lines, mentions_sample_file);
  const auto entries = std::ranges::count_if(
      lines, [&](std::string_view line) { return looks_like_entry(path.parent_path(), line); });
  return !lines.empty() && (50 * mentions >= std::ssize(lines) || 2 * entries >= std::ssize(lines));
}

}  // namespace stoker
