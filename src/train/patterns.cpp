#include "train/patterns.h"

namespace stoker {

std::optional<std::vector<std::string>> match(std::string_view pattern, std::string_view name) {
  std::size_t star = pattern.find('*');
  if (star == std::string_view::npos) {
    return pattern == name ? std::optional(std::vector<std::string>()) : std::nullopt;
  }
  if (!name.starts_with(pattern.substr(0, star))) {
    return std::nullopt;
  }
  name.remove_prefix(star);
  std::vector<std::string> matched;
  while (star != std::string_view::npos) {
    pattern.remove_prefix(star + 1);
    star = pattern.find('*');
    const std::string_view text = pattern.substr(0, star);
    const bool is_last = star == std::string_view::npos;
    const std::size_t found = is_last ? name.rfind(text) : name.find(text);
    if (found == std::string_view::npos || (is_last && found + text.size() != name.size())) {
      return std::nullopt;
    }
    matched.emplace_back(name.substr(0, found));
    name.remove_prefix(found + text.size());
  }
  return matched;
}

}  // namespace stoker
