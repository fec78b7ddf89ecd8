#include "formats/layouts/words.h"

#include <algorithm>
#include <charconv>

#include "base/encoding/text.h"
#include "stoker/base/error.h"

namespace stoker {

std::string_view take_word(std::string_view& text) {
  text.remove_prefix(std::min(text.find_first_not_of(word_gaps), text.size()));
  const std::string_view word = text.substr(0, text.find_first_of(word_gaps));
  text.remove_prefix(word.size());
  return word;
}

double number_in_word(std::string_view word) {
  const bool has_plus = word.starts_with('+') && !word.starts_with("+-");
  const char* end = word.data() + word.size();
  double value = 0;
  const auto result = std::from_chars(word.data() + (has_plus ? 1 : 0), end, value);
  if (result.ec != std::errc() || result.ptr != end) {
    throw DataError("expected a number, got '", printable(word.substr(0, 40)), "'");
  }
  return value;
}

}  // namespace stoker
