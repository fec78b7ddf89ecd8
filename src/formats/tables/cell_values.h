#pragma once

// The numbers, truth values and gaps that cells spell, and the type that a column of them has.

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "stoker/base/sample.h"

namespace stoker {

/// Whether a cell is empty, or is "NA", "null", "?" or another usual mark of a missing value.
bool is_missing(std::string_view cell);

struct CellNumber {
  double value = 0;
  /// If it is written without a fraction or an exponent.
  std::optional<std::int64_t> whole = {};
};

/// With `decimal` as the decimal mark, which is '.' or ','. The other one, an apostrophe or a
/// no-break space may stand between thousands. Ids such as "007" are no numbers, and nor are those
/// that int64 cannot hold.
std::optional<CellNumber> number_in(std::string_view cell, char decimal);

struct ColumnType {
  enum Values : std::uint8_t { text, truth, whole, real, list };

  Values values = text;
  char decimal = '.';
  /// Of real numbers: whether some are not whole.
  bool has_fractions = false;
  /// Why the column cannot be read, if it cannot.
  std::string doubt = {};

  bool is_numeric() const { return values == whole || values == real; }
};

/// A missing number is NaN.
Field::Value value_of_cell(std::string cell, const ColumnType& type);

/// Learns a column's type from all its cells.
class ColumnSurvey {
 public:
  /// `row` is whatever the caller can tell the cell's place by.
  void add(std::string_view cell, std::int64_t row);

  bool is_empty() const { return !has_values_ && !has_marks_; }
  /// Whether its numbers so far have that total.
  bool adds_up_to(std::string_view cell) const;
  /// The decimal mark, if its numbers can be read with only one of them.
  std::optional<char> evident_decimal() const;
  ColumnType type_with(char decimal) const;

  struct Cell {
    std::string text;
    std::int64_t row;
  };
  /// If either mark fits, a cell whose value depends on it, such as "1,234".
  std::optional<Cell> ambiguous_cell() const;
  /// If there are numbers above it, the first cell that makes the column text.
  const std::optional<Cell>& stray_cell() const { return stray_; }

 private:
  /// The column as it is with one decimal mark.
  struct Reading {
    bool fits = true;
    double sum = 0;
    bool is_whole = true;
    bool has_fractions = false;
    /// Whether float64 would change one of its whole numbers.
    bool has_long_numbers = false;

    void add(const std::optional<CellNumber>& number);
  };

  Reading point_;
  Reading comma_;
  bool has_values_ = false;
  /// Numbers that are all in brackets are references or standard errors, and not negative.
  bool has_plain_values_ = false;
  bool has_gaps_ = false;
  bool has_marks_ = false;
  bool is_truth_ = true;
  std::optional<Cell> ambiguous_;
  std::optional<Cell> stray_;
};

}  // namespace stoker
