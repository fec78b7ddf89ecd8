#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "frames/columns/column.h"

namespace stoker::frames {

/// Arrow's format for an element type, and the other way round. It has none for bfloat16.
std::string_view format_of(DType dtype);
std::optional<DType> dtype_in(std::string_view format);

/// Reads single values of a type that has no children, in any of Arrow's layouts for it.
class Scalars {
 public:
  /// Nothing for other types.
  static std::optional<Scalars> of(const ColumnType& type);

  /// Of the values, also if they are in a dictionary.
  const std::string& format() const { return format_; }
  /// The bytes of each value, or 0 for strings.
  std::size_t width() const { return width_; }
  /// Whether the second buffer is an array of the values.
  bool is_plain() const { return layout_ == Storage::fixed && !index_type_; }

  /// A value's bytes, of which a boolean has one. Nothing for a null.
  std::optional<std::string_view> at(const Column& column, std::int64_t index) const;
  bool has_null(const Column& column, std::int64_t begin, std::int64_t end) const;

 private:
  enum class Storage : std::uint8_t { fixed, bits, offsets, large_offsets, views, nulls };

  std::string_view stored(const Column& column, std::int64_t index) const;

  std::string format_;
  Storage layout_ = Storage::fixed;
  std::size_t width_ = 0;
  std::optional<DType> index_type_;
};

}  // namespace stoker::frames
