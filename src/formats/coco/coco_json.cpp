#include "formats/coco/coco_json.h"

#include <charconv>
#include <cmath>

#include "base/encoding/text.h"

namespace stoker {

std::string with_nan_as_null(std::string text) {
  if (text.find("NaN") == std::string::npos && text.find("Infinity") == std::string::npos) {
    return text;
  }
  std::string result;
  bool is_in_string = false;
  for (std::string_view rest = text; !rest.empty();) {
    std::size_t length = 0;
    for (const std::string_view word : {"NaN", "Infinity", "-Infinity"}) {
      length = !is_in_string && rest.starts_with(word) ? word.size() : length;
    }
    const std::string_view piece = rest.substr(0, is_in_string && rest[0] == '\\' ? 2 : 1);
    is_in_string = is_in_string != (piece == "\"");
    result += length > 0 ? std::string_view("null") : piece;
    rest.remove_prefix(length > 0 ? length : piece.size());
  }
  return result;
}

Json spelled_number(const Json& value) {
  if (!value.is_string()) {
    return value;
  }
  const std::string_view text = trim(value.get_ref<const std::string&>());
  if (const std::optional<std::int64_t> whole = parse_integer(text)) {
    return *whole;
  }
  double number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  const bool is_number =
      error == std::errc() && end == text.data() + text.size() && std::isfinite(number);
  return is_number ? Json(number) : value;
}

}  // namespace stoker
