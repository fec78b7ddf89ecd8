#include "base/encoding/text.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <iomanip>

#include "base/encoding/unicode.h"
#include "stoker/base/error.h"

namespace stoker {
std::string_view trim(std::string_view text) {
  constexpr std::string_view blanks = " \t\r\n";
  text.remove_prefix(std::min(text.find_first_not_of(blanks), text.size()));
  return text.substr(0, text.find_last_not_of(blanks) + 1);
}

std::string lower_case(std::string_view text) {
  std::string result(text);
  for (char& letter : result) {
    if (letter >= 'A' && letter <= 'Z') {
      letter = static_cast<char>(letter - 'A' + 'a');
    }
  }
  return result;
}

std::string join(const std::vector<std::string>& parts, std::string_view separator) {
  std::string result;
  for (std::size_t index = 0; index < parts.size(); ++index) {
    result += index == 0 ? "" : separator;
    result += parts[index];
  }
  return result;
}

std::vector<std::string_view> split_lines(std::string_view text) {
  std::vector<std::string_view> lines;
  while (!text.empty()) {
    lines.push_back(text.substr(0, text.find_first_of("\r\n")));
    text.remove_prefix(lines.back().size());
    text.remove_prefix(text.starts_with("\r\n") ? 2 : std::min<std::size_t>(text.size(), 1));
  }
  return lines;
}

std::optional<std::int64_t> parse_integer(std::string_view text) {
  std::int64_t value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || end != text.data() + text.size()) {
    return std::nullopt;
  }
  return value;
}

std::string escaped(std::uint8_t byte) {
  return concat("\\x", std::hex, std::setfill('0'), std::setw(2), int{byte});
}

std::string printable(std::string_view text) {
  std::string result;
  std::size_t valid_end = 0;
  for (std::size_t at = 0; at < text.size(); ++at) {
    if (at >= valid_end) {
      valid_end = at + valid_utf8_size(text.substr(at));
    }
    const std::uint8_t byte = text[at];
    if (at == valid_end || (byte < 0x20 && byte != '\n' && byte != '\t') || byte == 0x7F) {
      result += escaped(byte);
    } else {
      result += text[at];
    }
  }
  return result;
}

std::string quoted_list(const std::vector<std::string>& names) {
  if (names.empty()) {
    return "(none)";
  }
  const std::ptrdiff_t shown = std::min<std::ptrdiff_t>(std::ssize(names), 12);
  const std::string list = "'" + join({names.begin(), names.begin() + shown}, "', '") + "'";
  return shown == std::ssize(names) ? list : concat(list, " and ", names.size() - shown, " more");
}

std::string format_exact(double value) {
  std::array<char, 32> digits{};
  return {digits.data(), std::to_chars(digits.data(), digits.data() + digits.size(), value).ptr};
}

std::string format_fixed(double value, int decimals) {
  return concat(std::fixed, std::setprecision(decimals), value);
}

std::string format_count(std::int64_t count) {
  std::string digits = std::to_string(count);
  for (std::ptrdiff_t place = std::ssize(digits) - 3; place > (count < 0 ? 1 : 0); place -= 3) {
    digits.insert(place, ",");
  }
  return digits;
}

std::string format_bytes(std::int64_t bytes) {
  constexpr std::array<std::string_view, 5> units = {"bytes", "kB", "MB", "GB", "TB"};
  auto amount = static_cast<double>(bytes);
  std::size_t unit = 0;
  for (; amount >= 1000 && unit + 1 < units.size(); ++unit) {
    amount /= 1000;
  }
  return concat(format_fixed(amount, unit == 0 ? 0 : 1), " ", units[unit]);
}

std::string format_duration(double seconds) {
  const std::int64_t whole = std::llround(seconds);
  const auto padded = [](std::int64_t part) { return concat(part < 10 ? ":0" : ":", part); };
  if (whole < 3600) {
    return concat(whole / 60, padded(whole % 60));
  }
  return concat(whole / 3600, padded(whole / 60 % 60), padded(whole % 60));
}

}  // namespace stoker
