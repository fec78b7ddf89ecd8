#pragma once

#include <cstdint>
#include <cstring>
#include <span>
#include <string_view>
#include <type_traits>

namespace stoker {

using Bytes = std::span<const std::uint8_t>;

inline Bytes bytes_of(std::string_view text) {
  return {reinterpret_cast<const std::uint8_t*>(text.data()), text.size()};
}

inline std::string_view text_of(Bytes bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

/// The memory of numbers, or of structs without padding, as files store it.
template <typename T>
auto memory_of(T* values, std::size_t count = 1) {
  static_assert(std::has_unique_object_representations_v<T>);
  using Byte = std::conditional_t<std::is_const_v<T>, const std::uint8_t, std::uint8_t>;
  return std::span(reinterpret_cast<Byte*>(values), count * sizeof(T));
}

/// Reads a little-endian value at any alignment. The caller has checked the bounds.
template <typename T>
T load(const std::uint8_t* address) {
  T value;
  std::memcpy(&value, address, sizeof(T));
  return value;
}

inline std::uint32_t load_big_endian(Bytes bytes) {
  std::uint32_t value = 0;
  for (const std::uint8_t byte : bytes) {
    value = (value << 8) | byte;
  }
  return value;
}

}  // namespace stoker
