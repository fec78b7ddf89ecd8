#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <iosfwd>
#include <memory>
#include <span>
#include <string_view>
#include <type_traits>
#include <vector>

namespace stoker {

/// Element types. Packs store these numbers, so they never change.
enum class DType : std::uint8_t {
  boolean = 1,
  uint8 = 2,
  int8 = 3,
  uint16 = 4,
  int16 = 5,
  uint32 = 6,
  int32 = 7,
  uint64 = 8,
  int64 = 9,
  float16 = 10,
  bfloat16 = 11,
  float32 = 12,
  float64 = 13,
};

std::size_t size_of(DType dtype);
std::string_view name_of(DType dtype);

/// The DType of a C++ arithmetic type. The two 16-bit floats have no such type; use their bytes.
template <typename T>
constexpr DType dtype_of() {
  static_assert(std::is_arithmetic_v<T> && sizeof(T) <= 8);
  if constexpr (std::is_same_v<std::remove_cv_t<T>, bool>) {
    return DType::boolean;
  } else if constexpr (std::is_floating_point_v<T>) {
    return sizeof(T) == 4 ? DType::float32 : DType::float64;
  } else if constexpr (sizeof(T) == 1) {
    return std::is_signed_v<T> ? DType::int8 : DType::uint8;
  } else if constexpr (sizeof(T) == 2) {
    return std::is_signed_v<T> ? DType::int16 : DType::uint16;
  } else if constexpr (sizeof(T) == 4) {
    return std::is_signed_v<T> ? DType::int32 : DType::uint32;
  } else {
    return std::is_signed_v<T> ? DType::int64 : DType::uint64;
  }
}

/// The extents of an array, held without allocating. No extents means a scalar.
class Shape {
 public:
  static constexpr std::size_t max_rank = 8;

  Shape() = default;
  Shape(std::initializer_list<std::int64_t> extents)
      : Shape(std::span(extents.begin(), extents.size())) {}
  /// Throws DataError for a negative extent, too many extents, or more than 2^56 elements.
  explicit Shape(std::span<const std::int64_t> extents);

  std::size_t rank() const { return rank_; }
  std::int64_t operator[](std::size_t axis) const { return extents_[axis]; }
  std::span<const std::int64_t> extents() const { return {extents_.data(), rank_}; }
  std::int64_t element_count() const;

  /// The shape of `count` arrays of this shape, stacked.
  Shape stacked(std::int64_t count) const;

  bool operator==(const Shape&) const = default;

 private:
  std::array<std::int64_t, max_rank> extents_{};
  std::size_t rank_ = 0;
};

/// The order of elements in memory. With `channels_last`, the last three axes are indexed as
/// channels x height x width but stored as height x width x channels, as in PyTorch.
enum class Layout : std::uint8_t { row_major = 0, channels_last = 1 };

/// All there is to know about an array except its values.
struct ArrayType {
  DType dtype = DType::uint8;
  Shape shape = {0};
  Layout layout = Layout::row_major;

  std::size_t byte_size() const;
  /// The type of `count` such arrays, stacked.
  ArrayType stacked(std::int64_t count) const { return {dtype, shape.stacked(count), layout}; }
  /// The type of one entry along the first axis, which there must be.
  ArrayType row() const { return {dtype, Shape(shape.extents().subspan(1)), layout}; }
  bool operator==(const ArrayType&) const = default;
};

/// Prints as "[3, 224, 224]" and "float32[3, 224, 224]".
std::ostream& operator<<(std::ostream& stream, const Shape& shape);
std::ostream& operator<<(std::ostream& stream, const ArrayType& type);

/// A handle on a dense block of numbers. Copies share the memory, which lives until the last of
/// them is gone; `copy` makes an independent one. As with a pointer, a const handle can write.
class Array {
 public:
  Array() = default;
  /// Allocates, without initializing.
  explicit Array(const ArrayType& type);
  /// Adopts memory. `data` keeps it alive and must be aligned for the element type.
  Array(const ArrayType& type, std::shared_ptr<void> data);

  template <typename T>
  static Array scalar(T value) {
    return from_bytes({dtype_of<T>(), {}}, &value, sizeof(T));
  }
  template <typename T>
  static Array of(const std::vector<T>& values, const Shape& shape) {
    return from_bytes({dtype_of<T>(), shape}, values.data(), values.size() * sizeof(T));
  }
  template <typename T>
  static Array of(const std::vector<T>& values) {
    return of(values, {static_cast<std::int64_t>(values.size())});
  }
  /// Copies `size` bytes, which must be exactly what `type` needs.
  static Array from_bytes(const ArrayType& type, const void* data, std::size_t size);

  const ArrayType& type() const { return type_; }
  DType dtype() const { return type_.dtype; }
  const Shape& shape() const { return type_.shape; }
  /// The distance between neighbours along each axis, in elements.
  std::vector<std::int64_t> strides() const;

  std::uint8_t* data() const { return static_cast<std::uint8_t*>(data_.get()); }
  std::span<std::uint8_t> bytes() const { return {data(), type_.byte_size()}; }

  /// The elements in memory order. Throws UsageError unless T is the element type.
  template <typename T>
  std::span<T> values() const {
    expect(dtype_of<T>());
    return {static_cast<T*>(data_.get()), static_cast<std::size_t>(shape().element_count())};
  }
  /// The value of an array of one element.
  template <typename T>
  T item() const {
    expect_one_element();
    return values<T>()[0];
  }

  /// Entry `index` along the first axis, sharing memory.
  Array row(std::int64_t index) const;
  /// The bytes from `offset` on seen as `type`, sharing memory.
  Array view(const ArrayType& type, std::size_t offset = 0) const;
  Array copy() const;

  /// Same type and same bytes.
  bool operator==(const Array& other) const;

 private:
  void expect(DType dtype) const;
  void expect_one_element() const;

  ArrayType type_;
  std::shared_ptr<void> data_;
};

/// The type of a plain run of `size` bytes.
ArrayType byte_type(std::size_t size);

}  // namespace stoker
