#pragma once

#include <algorithm>
#include <cstdint>

#include "stoker/base/array.h"
#include "stoker/base/error.h"

namespace stoker {

inline bool is_floating(DType dtype) { return dtype >= DType::float16; }

/// Calls `action` with a zero of the element's C++ type. The 16-bit floats have none, and throw.
template <typename Action>
void with_element_type(DType dtype, const Action& action) {
  const auto attempt = [&](auto zero) {
    const bool matches = dtype == dtype_of<decltype(zero)>();
    if (matches) {
      action(zero);
    }
    return matches;
  };
  if (!(attempt(bool{}) || attempt(std::uint8_t{}) || attempt(std::int8_t{}) ||
        attempt(std::uint16_t{}) || attempt(std::int16_t{}) || attempt(std::uint32_t{}) ||
        attempt(std::int32_t{}) || attempt(std::uint64_t{}) || attempt(std::int64_t{}) ||
        attempt(float{}) || attempt(double{}))) {
    throw UsageError("expected bool, an integer dtype, float32 or float64, got ", name_of(dtype));
  }
}

/// A copy with elements of type T.
template <typename T>
Array converted(const Array& array) {
  Array result({dtype_of<T>(), array.shape(), array.type().layout});
  with_element_type(array.dtype(), [&]<typename From>(From /*zero*/) {
    const std::span<From> values = array.values<From>();
    std::transform(values.begin(), values.end(), result.values<T>().begin(),
                   [](From value) { return static_cast<T>(value); });
  });
  return result;
}

/// Whether samples of the first type may be batched with those of the second, and take that type.
/// JSON and Python write 1.0 as 1.
inline bool widens_to(DType whole, DType floating) {
  return whole == DType::int64 && (floating == DType::float32 || floating == DType::float64);
}

/// The array itself if it has that type. Throws DataError unless it widens to it without loss.
Array widened_to(const Array& array, DType dtype);

/// Sets every element. Throws UsageError if the element type cannot hold the value.
void fill(const Array& array, double value);

/// The rows for which `kept` is true, in new memory.
Array kept_rows(const Array& array, const std::vector<bool>& kept);

}  // namespace stoker
