#pragma once

#include <fp16.h>

#include <bit>
#include <cmath>
#include <concepts>
#include <cstdint>
#include <type_traits>

#include "base/encoding/bytes.h"
#include "base/values/elements.h"

namespace stoker {

/// For a divisor above 0.
template <std::integral T>
constexpr T divide_up(T dividend, std::type_identity_t<T> divisor) {
  return dividend / divisor + (dividend % divisor > 0 ? 1 : 0);
}

inline float from_bfloat16(std::uint16_t bits) {
  return std::bit_cast<float>(static_cast<std::uint32_t>(bits) << 16);
}

inline float from_float16(std::uint16_t bits) { return fp16_ieee_to_fp32_value(bits); }

/// These two round to the nearest, and a tie to the even.
inline std::uint16_t to_bfloat16(float value) {
  const auto bits = std::bit_cast<std::uint32_t>(value);
  return std::isnan(value) ? 0x7FC0 : (bits + 0x7FFF + ((bits >> 16) & 1)) >> 16;
}

inline std::uint16_t to_float16(float value) { return fp16_ieee_from_fp32_value(value); }

/// As float32 if it is of a 16-bit floating type, and otherwise as it is.
Array widened(const Array& array);
/// Undoes that, rounding to the nearest.
Array narrowed(const Array& array, DType dtype);

/// A file may store true as any byte but 0, while C++ allows only 1. It copies if it must.
Array with_valid_bools(const Array& array);

/// Calls `action` with a function that gives the element at a place in memory as a double. Unlike
/// `with_element_type`, it takes the 16-bit floats too.
template <typename Action>
void with_numbers(const Array& array, const Action& action) {
  const std::uint8_t* data = array.data();
  if (array.dtype() == DType::float16 || array.dtype() == DType::bfloat16) {
    action([data, is_brain = array.dtype() == DType::bfloat16](std::int64_t at) -> double {
      const auto bits = load<std::uint16_t>(data + 2 * at);
      return is_brain ? from_bfloat16(bits) : from_float16(bits);
    });
    return;
  }
  with_element_type(array.dtype(), [&]<typename T>(T /*zero*/) {
    action([data](std::int64_t at) { return static_cast<double>(load<T>(data + sizeof(T) * at)); });
  });
}

inline double number_at(const Array& array, std::int64_t at) {
  double value = 0;
  with_numbers(array, [&](const auto& number) { value = number(at); });
  return value;
}

}  // namespace stoker
