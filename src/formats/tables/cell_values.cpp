#include "formats/tables/cell_values.h"

#include <array>
#include <charconv>
#include <cmath>

#include "base/encoding/text.h"
#include "base/encoding/unicode.h"
#include "base/lists.h"
#include "stoker/base/error.h"

namespace stoker {
namespace {

constexpr std::size_t max_number_size = 64;

bool remove_start(std::string_view& text, std::string_view start) {
  const bool is_there = text.starts_with(start);
  text.remove_prefix(is_there ? start.size() : 0);
  return is_there;
}

std::string_view take_digits(std::string_view& text) {
  const auto is_digit = [](char letter) { return letter >= '0' && letter <= '9'; };
  const std::string_view digits(text.begin(), std::ranges::find_if_not(text, is_digit));
  text.remove_prefix(digits.size());
  return digits;
}

/// A plain space is no such mark, since "101 202" is more often a list.
bool remove_thousands_mark(std::string_view& text, char decimal) {
  return remove_start(text, decimal == '.' ? "," : ".") || remove_start(text, "'") ||
         remove_start(text, "\u00A0") || remove_start(text, "\u202F");
}

/// Moves the digits before the decimal mark to `plain`, and returns whether they are well formed.
bool take_whole_part(std::string_view& text, char decimal, std::string& plain) {
  const std::string_view first = take_digits(text);
  plain += first;
  while (remove_thousands_mark(text, decimal)) {
    const std::string_view group = take_digits(text);
    if (group.size() != 3 || first.empty() || first.size() > 3 || first == "0") {
      return false;
    }
    plain += group;
  }
  return first.size() < 2 || first[0] != '0';
}

std::optional<bool> truth_in(std::string_view cell) {
  const std::string word = cell.size() == 4 || cell.size() == 5 ? lower_case(cell) : "";
  return word == "true" || word == "false" ? std::optional(word == "true") : std::nullopt;
}

/// Accountants write "(3.25)" or "3.25-" for a negative number. But "3-" is a grade.
std::optional<CellNumber> amount_in(std::string_view cell, char decimal) {
  if (const std::optional<CellNumber> plain = number_in(cell, decimal)) {
    return plain;
  }
  cell = trim(cell);
  const bool has_brackets = cell.starts_with('(') && cell.ends_with(')');
  if (!has_brackets && !(cell.ends_with('-') && cell.find(decimal) != std::string_view::npos)) {
    return std::nullopt;
  }
  cell.remove_suffix(1);
  return number_in(concat("-", cell.substr(has_brackets ? 1 : 0)), decimal);
}

}  // namespace

bool is_missing(std::string_view cell) {
  constexpr std::array<std::string_view, 14> marks = {
      "na",  "n/a",  "<na>",    "nan",     "null",  "none",  "?",
      "\\n", "#n/a", "#div/0!", "#value!", "#num!", "#ref!", "#name?"};
  cell = trim(cell);
  return cell.empty() || ((cell.size() <= 4 || (cell[0] == '#' && cell.size() < 8)) &&
                          contains(marks, lower_case(cell)));
}

std::optional<CellNumber> number_in(std::string_view cell, char decimal) {
  // Full-width digits, as East Asian keyboards type them.
  const bool is_wide =
      cell.size() <= max_number_size && trim(cell).starts_with("\xEF\xBC") && is_utf8(cell);
  const std::string narrow = is_wide ? fold_spelling(cell) : "";
  std::string_view rest = trim(is_wide ? narrow : cell);
  std::string plain = remove_start(rest, "-") || remove_start(rest, "\u2212") ? "-" : "";
  remove_start(rest, plain.empty() ? "+" : "");
  if (rest.size() > max_number_size || rest.starts_with('-') ||
      !take_whole_part(rest, decimal, plain)) {
    return std::nullopt;
  }
  if (rest.empty()) {
    const std::optional<std::int64_t> whole = parse_integer(plain);
    return whole ? std::optional(CellNumber{static_cast<double>(*whole), whole}) : std::nullopt;
  }
  plain += remove_start(rest, {&decimal, 1}) ? "." : "";
  plain += rest;
  CellNumber number;
  const char* end = plain.data() + plain.size();
  const auto result = std::from_chars(plain.data(), end, number.value);
  return result.ec == std::errc() && result.ptr == end ? std::optional(number) : std::nullopt;
}

Field::Value value_of_cell(std::string cell, const ColumnType& type) {
  if (type.values == ColumnType::text) {
    return cell;
  }
  if (const std::optional<bool> truth = truth_in(trim(cell))) {
    return type.values == ColumnType::truth ? Array::scalar(*truth)
                                            : Array::scalar(*truth ? 1.0 : 0.0);
  }
  const std::optional<CellNumber> number = amount_in(cell, type.decimal);
  if (type.values == ColumnType::whole && number && number->whole) {
    return Array::scalar(*number->whole);
  }
  if (type.values == ColumnType::real && (number || is_missing(cell))) {
    return Array::scalar(number ? number->value : std::nan(""));
  }
  throw DataError("the file has changed since it was opened");
}

void ColumnSurvey::Reading::add(const std::optional<CellNumber>& number) {
  fits = fits && number.has_value();
  if (number) {
    sum += number->value;
    is_whole = is_whole && number->whole;
    has_fractions = has_fractions || number->value != std::floor(number->value);
    has_long_numbers = has_long_numbers || (number->whole && std::abs(number->value) >= 0x1p53);
  }
}

void ColumnSurvey::add(std::string_view cell, std::int64_t row) {
  if (!point_.fits && !comma_.fits && !is_truth_) {
    return;
  }
  if (is_missing(cell)) {
    has_gaps_ = true;
    has_marks_ = has_marks_ || !trim(cell).empty();
    return;
  }
  const bool had_numbers = has_values_ && !is_truth_;
  has_values_ = true;
  has_plain_values_ =
      has_plain_values_ || !(trim(cell).ends_with(')') || trim(cell).ends_with('-'));
  is_truth_ = is_truth_ && truth_in(trim(cell));
  const bool has_mark = cell.find('.') != cell.npos || cell.find(',') != cell.npos;
  const std::optional<CellNumber> by_point = amount_in(cell, '.');
  point_.add(by_point);
  comma_.add(has_mark && comma_.fits ? amount_in(cell, ',') : by_point);
  if (has_mark && point_.fits && comma_.fits && !ambiguous_) {
    ambiguous_ = {std::string(cell), row};
  }
  if (had_numbers && !point_.fits && !comma_.fits) {
    stray_ = {std::string(cell.substr(0, max_number_size)), row};
  }
}

bool ColumnSurvey::adds_up_to(std::string_view cell) const {
  const auto is_sum = [&](const Reading& reading, char decimal) {
    constexpr double rounding = 1e-3;
    const std::optional<CellNumber> number = amount_in(cell, decimal);
    return reading.fits && number && reading.sum != 0 &&
           std::abs(number->value / reading.sum - 1) < rounding;
  };
  return is_sum(point_, '.') || is_sum(comma_, ',');
}

std::optional<char> ColumnSurvey::evident_decimal() const {
  return point_.fits == comma_.fits || !has_plain_values_ ? std::nullopt
                                                          : std::optional(point_.fits ? '.' : ',');
}

std::optional<ColumnSurvey::Cell> ColumnSurvey::ambiguous_cell() const {
  return point_.fits && comma_.fits && has_plain_values_ ? ambiguous_ : std::nullopt;
}

ColumnType ColumnSurvey::type_with(char decimal) const {
  const Reading& reading = decimal == '.' ? point_ : comma_;
  if (has_values_ && !has_plain_values_) {
    return {};
  }
  if (has_values_ && is_truth_) {
    return {has_gaps_ ? ColumnType::real : ColumnType::truth};
  }
  if (has_values_ && reading.fits && reading.is_whole && !has_gaps_) {
    return {ColumnType::whole, decimal};
  }
  if (is_empty() || !reading.fits || reading.has_long_numbers) {
    return {};
  }
  return {ColumnType::real, decimal, reading.has_fractions};
}

}  // namespace stoker
