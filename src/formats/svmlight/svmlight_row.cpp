#include "formats/svmlight/svmlight_row.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "base/encoding/text.h"
#include "formats/layouts/words.h"
#include "stoker/base/error.h"

namespace stoker {
namespace {

float float_in_word(std::string_view word) {
  const double value = number_in_word(word);
  if (std::isfinite(value) && std::abs(value) > std::numeric_limits<float>::max()) {
    throw DataError("the value ", value, " does not fit in float32");
  }
  return static_cast<float>(value);
}

std::vector<double> parse_svmlight_labels(std::string_view word) {
  std::vector<double> labels;
  while (!word.empty()) {
    const std::string_view label = word.substr(0, word.find(','));
    labels.push_back(number_in_word(label));
    word.remove_prefix(std::min(label.size() + 1, word.size()));
  }
  return labels;
}

void add_svmlight_feature(std::string_view word, SvmlightRow& row) {
  const std::size_t colon = word.find(':');
  const std::int64_t index = parse_integer(word.substr(0, colon)).value_or(-1);
  if (colon == std::string_view::npos || index < 0 || index > std::int64_t{1} << 48) {
    throw DataError("expected a feature as index:value, got '", printable(word.substr(0, 40)), "'");
  }
  if (!row.indices.empty() && index <= row.indices.back()) {
    throw DataError("expected the indices to rise, got ", index, " after ", row.indices.back());
  }
  row.indices.push_back(index);
  row.values.push_back(float_in_word(word.substr(colon + 1)));
}

}  // namespace

std::optional<SvmlightRow> parse_svmlight_row(std::string_view line, bool ends_only) {
  line = trim(line.substr(0, line.find('#')));
  if (line.empty()) {
    return std::nullopt;
  }
  SvmlightRow row;
  std::string_view word = take_word(line);
  if (word.find(':') == std::string_view::npos) {
    row.labels = parse_svmlight_labels(word);
    word = take_word(line);
  }
  if (word.starts_with("qid:")) {
    row.query = parse_integer(word.substr(4));
    if (!row.query) {
      throw DataError("expected a whole number, got '", printable(word.substr(0, 40)), "'");
    }
    word = take_word(line);
  }
  if (ends_only && !line.empty()) {
    line.remove_prefix(line.find_last_of(word_gaps));
  }
  for (; !word.empty(); word = take_word(line)) {
    add_svmlight_feature(word, row);
  }
  return row;
}

}  // namespace stoker
