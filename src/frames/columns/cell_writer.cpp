#include "frames/columns/cell_writer.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "base/lists.h"
#include "frames/blocks/stacking.h"
#include "frames/columns/cell_reader.h"
#include "stoker/base/error.h"

namespace stoker::frames {
namespace {

template <typename Flags>
Array packed_bits(const Flags& flags) {
  Array bits(byte_type(flags.size() / 8 + 1));
  std::ranges::fill(bits.bytes(), 0);
  for (std::size_t index = 0; index < flags.size(); ++index) {
    bits.data()[index / 8] |= (flags[index] ? 1 : 0) << (index % 8);
  }
  return bits;
}

/// `buffers` are those after the bitmap.
Column column_of(std::int64_t length, std::vector<Array> buffers,
                 const std::vector<bool>& present = {}) {
  Column column{.length = length, .null_count = std::ranges::count(present, false)};
  buffers.insert(buffers.begin(), column.null_count > 0 ? packed_bits(present) : Array());
  for (const Array& buffer : buffers) {
    column.buffers.push_back(buffer.data());
  }
  column.owner = std::make_shared<std::vector<Array>>(std::move(buffers));
  return column;
}

Column numbers_column(const Array& numbers, const std::vector<bool>& present = {}) {
  const bool is_boolean = numbers.dtype() == DType::boolean;
  return column_of(numbers.shape().element_count(),
                   {is_boolean ? packed_bits(numbers.bytes()) : numbers}, present);
}

template <typename Offset>
Array offsets_of(const std::vector<std::int64_t>& lengths) {
  Array result({dtype_of<Offset>(), {std::ssize(lengths) + 1}});
  auto offset = result.values<Offset>().begin();
  std::int64_t total = *offset = 0;
  for (const std::int64_t length : lengths) {
    *++offset = static_cast<Offset>(total += length);
  }
  if (total > std::numeric_limits<Offset>::max()) {
    throw UsageError("expected under 2^31 elements in one batch, got ", total,
                     "; use a smaller batch_size");
  }
  return result;
}

/// One for each entry of `present`, with `T()` for those that are not.
template <typename T, typename Values>
std::vector<T> spread(const Values& values, const std::vector<bool>& present) {
  if (present.empty()) {
    return {values.begin(), values.end()};
  }
  std::vector<T> result;
  result.reserve(present.size());
  auto value = values.begin();
  for (const bool is_present : present) {
    result.push_back(is_present ? T(*value++) : T());
  }
  return result;
}

Array spread_numbers(const Array& numbers, const std::vector<bool>& present) {
  if (!contains(present, false)) {
    return numbers;
  }
  const std::size_t width = size_of(numbers.dtype());
  Array result({numbers.dtype(), {std::ssize(present)}});
  std::ranges::fill(result.bytes(), 0);
  for (std::size_t row = 0, taken = 0; row < present.size(); ++row) {
    if (present[row]) {
      std::copy_n(numbers.data() + width * taken++, width, result.data() + width * row);
    }
  }
  return result;
}

/// The lengths of all lists at one depth, for arrays that each stack some rows.
std::vector<std::int64_t> lengths_at(const std::vector<Array>& stacks, std::size_t axis) {
  std::vector<std::int64_t> lengths;
  for (const Array& stack : stacks) {
    const std::int64_t lists = Shape(stack.shape().extents().first(axis)).element_count();
    lengths.insert(lengths.end(), lists, stack.shape()[axis]);
  }
  return lengths;
}

}  // namespace

CellWriter::CellWriter(const std::string& name, CellType cell, bool may_be_fixed)
    : cell_(std::move(cell)),
      is_fixed_(may_be_fixed &&
                std::ranges::all_of(cell_.shape, [](std::int64_t extent) { return extent > 0; })) {
  const std::string_view format = cell_.kind == Kind::text    ? "u"
                                  : cell_.kind == Kind::bytes ? "z"
                                                              : format_of(cell_.dtype);
  type_ = {"item", std::string(format)};
  for (std::size_t axis = cell_.shape.size(); axis > 0; --axis) {
    type_ = {"item", is_fixed_ ? concat("+w:", cell_.shape[axis - 1]) : "+l", {type_}};
  }
  type_.name = name;
  if (!is_fixed_ && std::ranges::count(cell_.shape, unknown) < std::ssize(cell_.shape)) {
    note_shape(type_, cell_.shape);
  }
}

Column CellWriter::write(const Field::Value& value, const std::vector<bool>& present) const {
  if (const auto* strings = std::get_if<std::vector<std::string>>(&value)) {
    return write_scalars(type_, spread<std::optional<std::string_view>>(*strings, present));
  }
  if (const auto* stacked = std::get_if<Array>(&value)) {
    return write_lists({*stacked}, present);
  }
  const auto as_stack = [](const Array& cell) { return cell.view(cell.type().stacked(1)); };
  return write_lists(list_of(std::get<std::vector<Array>>(value), as_stack), present);
}

Column CellWriter::write_lists(const std::vector<Array>& stacks,
                               const std::vector<bool>& present) const {
  const Array numbers = joined_elements(stacks, cell_.dtype);
  if (cell_.shape.empty()) {
    return numbers_column(spread_numbers(numbers, present), present);
  }
  Column inner = numbers_column(numbers);
  for (std::size_t axis = cell_.shape.size(); axis > 0; --axis) {
    Column lists;
    if (is_fixed_) {
      lists = column_of(inner.length / cell_.shape[axis - 1], {});
    } else {
      const std::vector<bool> valid = axis == 1 ? present : std::vector<bool>();
      const std::vector<std::int64_t> lengths =
          spread<std::int64_t>(lengths_at(stacks, axis), valid);
      lists = column_of(std::ssize(lengths), {offsets_of<std::int32_t>(lengths)}, valid);
    }
    lists.children.push_back(std::move(inner));
    inner = std::move(lists);
  }
  return inner;
}

Column write_scalars(const ColumnType& type,
                     const std::vector<std::optional<std::string_view>>& values) {
  if (type.format == "n") {
    return {.length = std::ssize(values), .null_count = std::ssize(values)};
  }
  const std::optional<Scalars> scalars = Scalars::of(type);
  const std::string blank(scalars ? scalars->width() : 0, '\0');
  std::vector<bool> present;
  std::vector<std::int64_t> lengths;
  std::string contents;
  for (const std::optional<std::string_view>& value : values) {
    present.push_back(value.has_value());
    lengths.push_back(std::ssize(value.value_or(blank)));
    contents += value.value_or(blank);
  }
  Array data = Array::from_bytes(byte_type(contents.size()), contents.data(), contents.size());
  if (!blank.empty()) {
    return column_of(std::ssize(values), {type.format == "b" ? packed_bits(data.bytes()) : data},
                     present);
  }
  const bool is_large = type.format == "U" || type.format == "Z";
  Array offsets = is_large ? offsets_of<std::int64_t>(lengths) : offsets_of<std::int32_t>(lengths);
  return column_of(std::ssize(values), {std::move(offsets), std::move(data)}, present);
}

}  // namespace stoker::frames
