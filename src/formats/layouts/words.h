#pragma once

// Lines of numbers between blanks, as YOLO and SVMlight write them.

#include <string_view>

namespace stoker {

inline constexpr std::string_view word_gaps = " \t\r\n";

/// Removes the first word from `text`, and returns it. Empty if there is none.
std::string_view take_word(std::string_view& text);

/// Throws DataError unless the whole word is a number, which may be NaN or infinite.
double number_in_word(std::string_view word);

}  // namespace stoker
