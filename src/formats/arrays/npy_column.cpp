#include "formats/arrays/npy_column.h"

#include <algorithm>

#include "base/encoding/unicode.h"
#include "base/threads/host.h"
#include "base/values/elements.h"
#include "formats/size_limits.h"
#include "io/nameless_file.h"

namespace stoker {
namespace {

Shape row_shape_of(const NpyHeader& header) { return Shape(header.shape.extents().subspan(1)); }

/// NumPy fills a short string up with zeros.
template <typename Letter>
std::span<Letter> without_padding(std::span<Letter> letters) {
  while (!letters.empty() && letters.back() == 0) {
    letters = letters.first(letters.size() - 1);
  }
  return letters;
}

Array with_integers_as_int64(const Array& number) {
  if (is_floating(number.dtype()) || number.dtype() == DType::boolean) {
    return number;
  }
  Array wide = converted<std::int64_t>(number);
  if (number.dtype() == DType::uint64 && wide.item<std::int64_t>() < 0) {
    throw DataError("the number ", number.item<std::uint64_t>(), " does not fit in int64");
  }
  return wide;
}

}  // namespace

void NpyColumn::check(const NpyHeader& header) {
  if (header.shape.rank() == 0) {
    throw DataError("expected an array of rows, got a single value, which has no rows");
  }
  if (header.kind != Kind::array && header.shape.rank() > 1) {
    throw DataError("expected one string a row, got strings of the shape ", header.shape);
  }
  check_value_size("a row has", row_shape_of(header).element_count() * header.element_size);
}

NpyColumn::NpyColumn(const NpyHeader& header, const FileRange& range)
    : header_(header),
      elements_{range.file, range.offset + header.data_start, range.size - header.data_start} {
  check(header);
  row_shape_ = row_shape_of(header);
  row_size_ = row_shape_.element_count() * header.element_size;
  if (header.is_fortran && elements_.size > 0) {
    gather_rows();
  }
}

void NpyColumn::gather_rows() {
  constexpr std::uint64_t block_bytes = std::uint64_t{32} << 20;
  const std::int64_t rows = header_.shape[0];
  const auto block_rows =
      static_cast<std::int64_t>(std::max<std::uint64_t>(block_bytes / row_size_, 1));
  std::unique_ptr<File> copy = create_nameless_file(elements_.size);
  for (std::int64_t first = 0; first < rows; first += block_rows) {
    // Each place in a row has one run in the file, of its values in these rows.
    const ArrayType type{header_.dtype, row_shape_.stacked(std::min(block_rows, rows - first))};
    const Array runs(type);
    const std::uint64_t run_size = type.shape[0] * header_.element_size;
    for (std::int64_t run = 0; run < row_shape_.element_count(); ++run) {
      check_interrupt();
      elements_.file->read_at(elements_.offset + (run * rows + first) * header_.element_size,
                              runs.bytes().subspan(run * run_size, run_size));
    }
    const Array block(type);
    copy_from_fortran(runs.bytes(), block);
    copy->write(block.bytes());
  }
  elements_ = {std::move(copy), 0, elements_.size};
}

void NpyColumn::hold_in_memory() {
  held_.resize(elements_.size);
  elements_.file->read_at(elements_.offset, held_);
}

Field::Value NpyColumn::read(std::int64_t index) const {
  const auto letters = static_cast<std::int64_t>(header_.element_size / size_of(header_.dtype));
  const Array row({header_.dtype, header_.kind == Kind::array ? row_shape_ : Shape{letters}});
  if (held_.empty()) {
    elements_.file->read_at(elements_.offset + index * row_size_, row.bytes());
  } else {
    std::copy_n(&held_[index * row_size_], row_size_, row.data());
  }
  make_native(header_, row.bytes());
  if (header_.kind == Kind::text) {
    return utf8_of(without_padding(row.values<std::uint32_t>()));
  }
  if (header_.kind == Kind::bytes) {
    return std::string(text_of(without_padding(row.bytes())));
  }
  return row_shape_.rank() == 0 ? with_integers_as_int64(row) : row;
}

void NpyColumn::will_read(std::int64_t begin, std::int64_t end) const {
  if (held_.empty()) {
    elements_.file->will_read(elements_.offset + begin * row_size_, (end - begin) * row_size_);
  }
}

Kind NpyColumn::kind_as(const std::string& name) const {
  return header_.kind == Kind::array ? Field(name, Array()).kind : header_.kind;
}

}  // namespace stoker
