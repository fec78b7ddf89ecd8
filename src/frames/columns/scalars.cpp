#include "frames/columns/scalars.h"

#include <algorithm>
#include <array>
#include <utility>

#include "base/encoding/text.h"
#include "base/values/elements.h"

namespace stoker::frames {
namespace {

using NumberFormat = std::pair<DType, std::string_view>;

constexpr std::array<NumberFormat, 12> number_formats = {{{DType::boolean, "b"},
                                                          {DType::uint8, "C"},
                                                          {DType::int8, "c"},
                                                          {DType::uint16, "S"},
                                                          {DType::int16, "s"},
                                                          {DType::uint32, "I"},
                                                          {DType::int32, "i"},
                                                          {DType::uint64, "L"},
                                                          {DType::int64, "l"},
                                                          {DType::float16, "e"},
                                                          {DType::float32, "f"},
                                                          {DType::float64, "g"}}};

/// Of numbers, dates, times, decimals and binary of one size. Otherwise 0.
std::size_t fixed_width(std::string_view format) {
  if (const std::optional<DType> dtype = dtype_in(format)) {
    return size_of(*dtype);
  }
  if (format.starts_with("w:")) {
    return parse_integer(format.substr(2)).value_or(0);
  }
  if (format.starts_with("d:")) {  // Precision, scale, and the bits unless they are 128.
    const bool has_bits = std::ranges::count(format, ',') == 2;
    return has_bits ? parse_integer(format.substr(format.rfind(',') + 1)).value_or(0) / 8 : 16;
  }
  if (format == "tdD" || format == "tts" || format == "ttm" || format == "tiM") {
    return 4;
  }
  return format == "tin" ? 16 : format.starts_with('t') ? 8 : 0;
}

template <typename Offset>
std::string_view between_offsets(const Column& column, std::int64_t index) {
  const auto begin = column.entry<Offset>(index);
  return text_of({column.buffer(2) + begin, column.buffer(2) + column.entry<Offset>(index + 1)});
}

/// A view is a length, and then 12 bytes: a short string, or a prefix, a buffer and an offset.
std::string_view in_view(const Column& column, std::int64_t index) {
  const std::uint8_t* view = column.buffer(1) + 16 * (column.offset + index);
  const auto size = load<std::uint32_t>(view);
  if (size <= 12) {
    return text_of({view + 4, size});
  }
  const std::uint8_t* buffer = column.buffer(2 + load<std::int32_t>(view + 8));
  return text_of({buffer + load<std::int32_t>(view + 12), size});
}

}  // namespace

std::string_view format_of(DType dtype) {
  const auto* found = std::ranges::find(number_formats, dtype, &NumberFormat::first);
  return found == number_formats.end() ? std::string_view() : found->second;
}

std::optional<DType> dtype_in(std::string_view format) {
  const auto* found = std::ranges::find(number_formats, format, &NumberFormat::second);
  return found == number_formats.end() ? std::nullopt : std::optional(found->first);
}

std::optional<Scalars> Scalars::of(const ColumnType& type) {
  Scalars scalars;
  scalars.format_ = type.dictionary.empty() ? type.format : type.dictionary[0].format;
  scalars.index_type_ = type.dictionary.empty() ? std::nullopt : dtype_in(type.format);
  const std::string& format = scalars.format_;
  scalars.width_ = fixed_width(format);
  static const std::map<std::string, Storage> layouts = {
      {"b", Storage::bits},    {"n", Storage::nulls},         {"u", Storage::offsets},
      {"z", Storage::offsets}, {"U", Storage::large_offsets}, {"Z", Storage::large_offsets},
      {"vu", Storage::views},  {"vz", Storage::views}};
  if (layouts.contains(format)) {
    scalars.layout_ = layouts.at(format);
  } else if (scalars.width_ == 0) {
    return std::nullopt;
  }
  return scalars;
}

std::string_view Scalars::stored(const Column& column, std::int64_t index) const {
  switch (layout_) {
    case Storage::bits:
      return {column.bit(1, index) ? "\1" : "\0", 1};
    case Storage::offsets:
      return between_offsets<std::int32_t>(column, index);
    case Storage::large_offsets:
      return between_offsets<std::int64_t>(column, index);
    case Storage::views:
      return in_view(column, index);
    default:
      return text_of({column.buffer(1) + (column.offset + index) * width_, width_});
  }
}

std::optional<std::string_view> Scalars::at(const Column& column, std::int64_t index) const {
  if (layout_ == Storage::nulls || column.is_null(index)) {
    return std::nullopt;
  }
  if (!index_type_) {
    return stored(column, index);
  }
  with_element_type(*index_type_, [&]<typename T>(T /*zero*/) {
    index = static_cast<std::int64_t>(column.entry<T>(index));  // NOLINT(*-signed-char-misuse)
  });
  const Column& values = column.dictionary[0];
  return values.is_null(index) ? std::nullopt : std::optional(stored(values, index));
}

bool Scalars::has_null(const Column& column, std::int64_t begin, std::int64_t end) const {
  if (layout_ != Storage::nulls && !(index_type_ && column.dictionary[0].may_have_nulls())) {
    return column.has_null(begin, end);
  }
  while (begin < end && at(column, begin)) {
    ++begin;
  }
  return begin < end;
}

}  // namespace stoker::frames
