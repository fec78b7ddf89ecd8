#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace stoker {

std::string_view trim(std::string_view text);
std::string lower_case(std::string_view text);
std::string join(const std::vector<std::string>& parts, std::string_view separator);

/// Lines without their ends, which may be LF, CRLF or CR. The views point into `text`.
std::vector<std::string_view> split_lines(std::string_view text);

/// The number, if the whole text is one.
std::optional<std::int64_t> parse_integer(std::string_view text);

/// "\xe9"
std::string escaped(std::uint8_t byte);

/// UTF-8 that is safe to show on a terminal: control characters other than tab and line feed, and
/// bytes that are not UTF-8, are `escaped`.
std::string printable(std::string_view text);

/// "'a', 'b', 'c'", cut short after a dozen, or "(none)".
std::string quoted_list(const std::vector<std::string>& names);

/// The same for the keys of a map.
template <typename Map>
std::string quoted_keys(const Map& map) {
  std::vector<std::string> names;
  names.reserve(map.size());
  for (const auto& entry : map) {
    names.push_back(entry.first);
  }
  return quoted_list(names);
}

/// The shortest text that reads back as the same number.
std::string format_exact(double value);
std::string format_fixed(double value, int decimals);
/// "1,281,167"
std::string format_count(std::int64_t count);
/// "44.2 MB"
std::string format_bytes(std::int64_t bytes);
/// "0:42" or "3:07:15"
std::string format_duration(double seconds);

}  // namespace stoker
