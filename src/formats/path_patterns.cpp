#include "formats/path_patterns.h"

#include <fnmatch.h>

#include <algorithm>
#include <iomanip>
#include <optional>

#include "base/encoding/text.h"
#include "base/lists.h"
#include "base/threads/host.h"
#include "formats/files/shard_names.h"
#include "formats/files/survey.h"

namespace stoker {
namespace {

constexpr const char* wildcard_letters = "*?[";
constexpr const char* pattern_letters = "*?[{";
constexpr std::size_t max_pattern_bytes = 4096;

void check_expansion(std::uint64_t count, std::size_t limit) {
  if (count > limit) {
    throw UsageError("the braces stand for more than the limit of ", limit, " paths");
  }
}

/// Of "000..009" or "9..0". Empty for anything else.
std::vector<std::string> numbers_in_braces(std::string_view range, std::size_t limit) {
  const std::size_t dots = range.find("..");
  if (dots == std::string::npos || range.find_first_not_of("0123456789.") != std::string::npos) {
    return {};
  }
  const std::string_view from = range.substr(0, dots);
  const std::string_view to = range.substr(dots + 2);
  const std::optional<std::int64_t> first = parse_integer(from);
  const std::optional<std::int64_t> last = parse_integer(to);
  if (!first || !last) {
    return {};
  }
  const std::int64_t distance = std::abs(*last - *first);
  check_expansion(static_cast<std::uint64_t>(distance) + 1, limit);
  const auto is_padded = [](std::string_view end) { return end.size() > 1 && end[0] == '0'; };
  const std::size_t width = is_padded(from) || is_padded(to) ? std::max(from.size(), to.size()) : 0;
  std::vector<std::string> numbers;
  for (std::int64_t step = 0; step <= distance; ++step) {
    numbers.push_back(concat(std::setfill('0'), std::setw(static_cast<int>(width)),
                             *first < *last ? *first + step : *first - step));
  }
  return numbers;
}

/// The pattern with each choice in place of the braces that open at `open`. Empty if they offer
/// none.
std::vector<std::string> choices_at(const std::string& pattern, std::size_t open,
                                    std::size_t limit) {
  std::vector<std::string> choices(1);
  int depth = 0;
  for (std::size_t at = open + 1; at < pattern.size(); ++at) {
    const char letter = pattern[at];
    if (letter == '}' && depth == 0) {
      return list_of(choices.size() > 1 ? choices : numbers_in_braces(choices[0], limit),
                     [&](const std::string& choice) {
                       return pattern.substr(0, open) + choice + pattern.substr(at + 1);
                     });
    }
    depth += static_cast<int>(letter == '{') - static_cast<int>(letter == '}');
    if (letter == ',' && depth == 0) {
      choices.emplace_back();
    } else {
      choices.back() += letter;
    }
  }
  return {};
}

/// The size of the pattern's folders, with their last slash, that are plain or exist as written.
std::size_t literal_size_of(const std::string& pattern) {
  std::size_t size = pattern.rfind('/', pattern.find_first_of(pattern_letters)) + 1;
  for (std::size_t slash = pattern.find('/', size);
       slash != std::string::npos && survey::is_present(pattern.substr(0, slash));
       slash = pattern.find('/', size)) {
    size = slash + 1;
  }
  return size;
}

/// `folder` is empty or ends in a slash, here and below.
std::vector<FolderEntry> entries_to_match(const std::string& folder) {
  check_interrupt();
  const fs::path path = folder.empty() ? "." : folder;
  return survey::type_of(path) == fs::file_type::directory ? survey::list_folder(path)
                                                           : std::vector<FolderEntry>();
}

/// The folder and all below it. Links are not followed, since they may lead in circles.
std::vector<std::string> folders_from(const std::string& top) {
  std::vector<std::string> folders = {top};
  for (std::size_t at = 0; at < folders.size(); ++at) {
    for (const FolderEntry& entry : entries_to_match(folders[at])) {
      const std::string path = folders[at] + entry.name;
      if (entry.type == fs::file_type::directory && !entry.name.starts_with('.') &&
          !survey::status_of(path).is_link) {
        folders.push_back(path + "/");
      }
    }
  }
  return folders;
}

/// What one part of a pattern matches in a folder. Each gets `end` added.
std::vector<std::string> match_part(const std::string& folder, const std::string& part,
                                    const std::string& end) {
  if (part.empty() || survey::is_present(folder + part)) {
    return {folder + part + end};
  }
  if (part == "**") {
    return folders_from(folder);
  }
  std::vector<std::string> found;
  for (const FolderEntry& entry : entries_to_match(folder)) {
    if ((end.empty() || entry.type == fs::file_type::directory) &&
        fnmatch(part.c_str(), entry.name.c_str(), FNM_PERIOD) == 0) {
      found.push_back(concat(folder, entry.name, end));
    }
  }
  return found;
}

std::vector<std::string> match_wildcards(const std::string& folder, std::string rest) {
  rest += rest == "**" || rest.ends_with("/**") ? "/*" : "";
  std::vector<std::string> found = {folder};
  for (std::size_t begin = 0; begin < rest.size();) {
    const std::size_t end = std::min(rest.find('/', begin), rest.size());
    std::vector<std::string> next;
    for (const std::string& parent : found) {
      append_all(next, match_part(parent, rest.substr(begin, end - begin), rest.substr(end, 1)));
    }
    sort_naturally(next);
    next.erase(std::unique(next.begin(), next.end()), next.end());
    found = std::move(next);
    begin = end + 1;
  }
  // Otherwise a folder's files would come twice.
  if (rest.ends_with("**/*")) {
    std::erase_if(found, [](const std::string& path) {
      return survey::type_of(path) == fs::file_type::directory;
    });
  }
  return found;
}

}  // namespace

bool is_path_pattern(const std::string& path) {
  return path.find_first_of(pattern_letters) != std::string::npos &&
         path.size() <= max_pattern_bytes && !survey::is_present(path);
}

std::vector<std::string> expand_braces(const std::string& pattern, std::size_t limit) {
  std::vector<std::string> paths;
  std::vector<std::string> pending = {pattern};
  while (!pending.empty()) {
    std::string next = std::move(pending.back());
    pending.pop_back();
    std::vector<std::string> choices;
    for (std::size_t open = next.find('{'); open != std::string::npos && choices.empty();
         open = next.find('{', open + 1)) {
      choices = choices_at(next, open, limit);
    }
    if (choices.empty()) {
      paths.push_back(std::move(next));
    }
    pending.insert(pending.end(), choices.rbegin(), choices.rend());
    check_expansion(paths.size() + pending.size(), limit);
  }
  return paths;
}

std::vector<std::string> expand_path_pattern(const std::string& pattern) {
  const std::string folder = pattern.substr(0, literal_size_of(pattern));
  std::vector<std::string> paths;
  for (const std::string& rest :
       with_place(pattern, [&] { return expand_braces(pattern.substr(folder.size())); })) {
    if (rest.find_first_of(wildcard_letters) == std::string::npos) {
      survey::check_present(paths.emplace_back(folder + rest));
      continue;
    }
    const std::vector<std::string> found = match_wildcards(folder, rest);
    if (found.empty()) {
      throw IoError(make_error_code(std::errc::no_such_file_or_directory), folder, rest,
                    ": nothing has this name or matches it");
    }
    append_all(paths, found);
  }
  return paths;
}

bool would_match_name(const std::string& pattern, const std::string& name) {
  const std::string last = pattern.substr(pattern.rfind('/') + 1);
  return last.find_first_of(wildcard_letters) != std::string::npos &&
         std::ranges::any_of(expand_braces(last), [&](const std::string& choice) {
           return fnmatch(choice.c_str(), name.c_str(), FNM_PERIOD) == 0;
         });
}

}  // namespace stoker
