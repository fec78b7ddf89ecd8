#include "report/log/valid_text.h"

#include <algorithm>

#include "base/encoding/json.h"

namespace stoker::reporting {

std::string valid_text(const std::string& text) {
  const bool is_ascii = std::ranges::all_of(text, [](char letter) { return (letter & 0x80) == 0; });
  return is_ascii ? text : parse_json(to_text(text)).get<std::string>();
}

std::string shortened(const std::string& text, std::size_t size) {
  if (text.size() <= size) {
    return text;
  }
  while (size > 0 && (text[size] & 0xC0) == 0x80) {
    --size;  // Not in the middle of a character.
  }
  return text.substr(0, size) + "…";
}

}  // namespace stoker::reporting
