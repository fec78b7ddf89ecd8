#include "train/learner/patterns.h"

#include <algorithm>

#include "base/encoding/text.h"
#include "stoker/base/error.h"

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

bool fits(const std::string& pattern, const ParameterInfo& parameter) {
  return std::ranges::any_of(
      parameter.names, [&](const std::string& name) { return match(pattern, name).has_value(); });
}

std::vector<std::string> take_fitting(const char* option, const std::string& pattern,
                                      const std::vector<ParameterInfo>& all,
                                      std::vector<ParameterInfo>& rest) {
  std::vector<std::string> names;
  if (std::ranges::none_of(all, [&](const auto& one) { return fits(pattern, one); })) {
    std::ranges::transform(all, std::back_inserter(names), [](auto& one) { return one.names[0]; });
    throw UsageError(option, ": '", pattern, "' matches none of the parameters ",
                     quoted_list(names));
  }
  std::erase_if(rest, [&](const ParameterInfo& parameter) {
    const bool is_taken = parameter.trainable && fits(pattern, parameter);
    if (is_taken) {
      names.push_back(parameter.names[0]);
    }
    return is_taken;
  });
  return names;
}

}  // namespace stoker
