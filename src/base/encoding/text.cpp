#include "base/encoding/text.h"

#include <iconv.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <iomanip>
#include <memory>

#include "stoker/base/error.h"

namespace stoker {
namespace {

/// Nothing if `text` is not valid in `encoding`.
std::optional<std::string> convert(std::string_view text, const char* encoding) {
  iconv_t opened = iconv_open("UTF-8", encoding);
  if (reinterpret_cast<std::intptr_t>(opened) == -1) {
    throw IoError("this system cannot convert text from ", encoding);
  }
  const std::unique_ptr<void, int (*)(iconv_t)> converter(opened, iconv_close);
  std::string result(text.size() * 3, '\0');
  char* input = const_cast<char*>(text.data());  // iconv only reads it.
  char* output = result.data();
  std::size_t input_left = text.size();
  std::size_t output_left = result.size();
  if (iconv(converter.get(), &input, &input_left, &output, &output_left) == std::size_t(-1)) {
    return std::nullopt;
  }
  result.resize(result.size() - output_left);
  return result;
}

const char* likely_encoding(std::string_view text) {
  if (text.starts_with("\xFF\xFE") || (text.size() >= 2 && text[0] != 0 && text[1] == 0)) {
    return "UTF-16LE";
  }
  if (text.starts_with("\xFE\xFF") || (text.size() >= 2 && text[0] == 0 && text[1] != 0)) {
    return "UTF-16BE";
  }
  return "UTF-8";
}

}  // namespace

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

std::string to_utf8(std::string_view text) {
  for (const char* encoding : {likely_encoding(text), "WINDOWS-1252", "ISO-8859-1"}) {
    if (const std::optional<std::string> result = convert(text, encoding)) {
      return result->starts_with("\xEF\xBB\xBF") ? result->substr(3) : *result;
    }
  }
  throw DataError("the text is in no known encoding");
}

std::string printable(std::string_view text) {
  std::string result;
  for (const char letter : text) {
    const int code = static_cast<unsigned char>(letter);
    if ((code < 0x20 && letter != '\n' && letter != '\t') || code == 0x7F) {
      result += concat("\\x", std::hex, std::setfill('0'), std::setw(2), code);
    } else {
      result += letter;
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
