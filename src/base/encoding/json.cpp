#include "base/encoding/json.h"

namespace stoker {
namespace {

/// Not by the parser's callback, with which a list of objects takes quadratic time.
void check_depth(std::string_view text, int max_depth) {
  std::int64_t depth = 0;
  bool is_in_string = false;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const char letter = text[at];
    if (letter == '"') {
      is_in_string = !is_in_string;
    } else if (is_in_string) {
      at += letter == '\\' ? 1 : 0;
    } else if (letter == ']' || letter == '}') {
      --depth;
    } else if ((letter == '[' || letter == '{') && ++depth > max_depth) {
      throw DataError("invalid JSON: brackets are nested more than ", max_depth, " deep");
    }
  }
}

}  // namespace

std::string to_text(const Json& json, int indent) {
  return json.dump(indent, ' ', false, Json::error_handler_t::replace);
}

Json parse_json(std::string_view text, int max_depth) {
  check_depth(text, max_depth);
  return Json::parse(text);
}

}  // namespace stoker
