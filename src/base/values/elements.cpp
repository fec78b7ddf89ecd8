#include "base/values/elements.h"

#include <cmath>
#include <limits>

namespace stoker {

void fill(const Array& array, double value) {
  if (value == 0) {
    std::ranges::fill(array.bytes(), 0);
    return;
  }
  with_element_type(array.dtype(), [&]<typename T>(T /*zero*/) {
    using Limits = std::numeric_limits<T>;
    if (Limits::is_integer &&
        (value != std::floor(value) || value < static_cast<double>(Limits::min()) ||
         value >= static_cast<double>(Limits::max()) + 1)) {
      throw UsageError(name_of(array.dtype()), " cannot hold the value ", value);
    }
    std::ranges::fill(array.values<T>(), static_cast<T>(value));
  });
}

Array widened_to(const Array& array, DType dtype) {
  if (array.dtype() == dtype) {
    return array;
  }
  if (!widens_to(array.dtype(), dtype)) {
    throw DataError("one sample has ", name_of(dtype), " and another ", name_of(array.dtype()));
  }
  const bool is_double = dtype == DType::float64;
  const std::int64_t largest = std::int64_t{1} << (is_double ? 53 : 24);
  for (const std::int64_t number : array.values<std::int64_t>()) {
    if (number > largest || number < -largest) {
      throw DataError("the integer ", number, " is too large to be batched with ", name_of(dtype));
    }
  }
  return is_double ? converted<double>(array) : converted<float>(array);
}

Array kept_rows(const Array& array, const std::vector<bool>& kept) {
  Array result(array.type().row().stacked(std::count(kept.begin(), kept.end(), true)));
  std::uint8_t* output = result.data();
  for (std::int64_t row = 0; row < std::ssize(kept); ++row) {
    if (kept[row]) {
      output = std::ranges::copy(array.row(row).bytes(), output).out;
    }
  }
  return result;
}

}  // namespace stoker
