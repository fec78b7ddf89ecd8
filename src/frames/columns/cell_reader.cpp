#include "frames/columns/cell_reader.h"

#include <algorithm>
#include <bit>

#include "base/values/strided.h"
#include "frames/columns/vectors.h"

namespace stoker::frames {

std::int64_t CellReader::Level::start(const Column& lists, std::int64_t index) const {
  if (fixed_size != unknown) {
    return (lists.offset + index) * fixed_size;
  }
  return is_large ? lists.entry<std::int64_t>(index) : lists.entry<std::int32_t>(index);
}

CellReader::Survey CellReader::survey(const Column& column, std::int64_t begin,
                                      std::int64_t end) const {
  if (is_vector_ || is_wrapped_) {
    if (column.has_null(begin, end)) {
      return {Flaw::null};
    }
    // A struct's offset counts for its children too.
    begin += column.offset;
    end += column.offset;
  }
  if (is_vector_) {
    return survey_vectors(column, begin, end);
  }
  Survey found = survey_lists(is_wrapped_ ? column.children[0] : column, begin, end);
  // It is no null, or skipping those would pass over every such file in silence.
  if (is_wrapped_ && found.flaw == Flaw::null && !column.children[1].buffers.empty() &&
      !column.children[1].has_null(begin, end)) {
    found.flaw = Flaw::only_path;
  }
  return found;
}

CellReader::Survey CellReader::survey_lists(const Column& column, std::int64_t begin,
                                            std::int64_t end) const {
  Survey found{.values = &column, .begin = begin, .end = end};
  for (const Level& level : levels_) {
    const Column& lists = *found.values;
    found.values = lists.children.data();
    if (found.begin == found.end) {  // There may be no offsets to read.
      found.extents.push_back(level.fixed_size);
      continue;
    }
    if (lists.has_null(found.begin, found.end)) {
      return {Flaw::null};
    }
    const std::int64_t first = level.start(lists, found.begin);
    const std::int64_t length = level.start(lists, found.begin + 1) - first;
    const std::int64_t count = found.end - found.begin;
    for (std::int64_t list = 2; level.fixed_size == unknown && list <= count; ++list) {
      if (level.start(lists, found.begin + list) != first + list * length) {
        return {Flaw::ragged, found.extents};
      }
    }
    found.extents.push_back(length);
    found.begin = first;
    found.end = first + count * length;
  }
  return scalars_.has_null(*found.values, found.begin, found.end) ? Survey{Flaw::null} : found;
}

CellReader::Survey CellReader::survey_vectors(const Column& column, std::int64_t begin,
                                              std::int64_t end) const {
  const SparkVectors vectors(column);
  const std::optional<std::int64_t> size = vectors.size(begin);
  bool are_dense = true;
  for (std::int64_t row = begin; row < end; ++row) {
    if (const std::optional<std::int64_t> own = vectors.size(row); !own || own != size) {
      return {own ? Flaw::ragged : Flaw::bad_vector};
    }
    are_dense &= vectors.is_dense(row);
  }
  return are_dense ? survey_lists(column.children[vector_values], begin, end)
                   : Survey{.extents = {size.value_or(0)}};
}

Array CellReader::read_numbers(const Survey& found, const ArrayType& type) const {
  const Column& values = *found.values;
  const std::size_t width = scalars_.width();
  if (found.begin == found.end) {
    return Array(type);
  }
  if (scalars_.is_plain()) {
    const std::uint8_t* first = values.buffer(1) + (values.offset + found.begin) * width;
    if (std::bit_cast<std::uintptr_t>(first) % width != 0) {
      return Array::from_bytes(type, first, type.byte_size());
    }
    return {type, std::shared_ptr<void>(values.owner, const_cast<std::uint8_t*>(first))};
  }
  Array result(type);
  for (std::int64_t index = found.begin; index < found.end; ++index) {
    std::ranges::copy(bytes_of(scalars_.at(values, index).value_or("")),
                      result.data() + (index - found.begin) * width);
  }
  return result;
}

Field::Value CellReader::read(const Column& column, std::int64_t begin, std::int64_t end) const {
  const Survey found = survey(column, begin, end);
  if (type_.kind != Kind::array) {
    std::vector<std::string> strings;
    for (std::int64_t index = found.begin; index < found.end; ++index) {
      strings.emplace_back(scalars_.at(*found.values, index).value_or(""));
    }
    return strings;
  }
  Extents shape = type_.shape;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == unknown) {
      shape[axis] = std::max<std::int64_t>(found.extents[axis], 0);
    }
  }
  const ArrayType type{type_.dtype, Shape(shape).stacked(end - begin)};
  if (found.values == nullptr) {
    return SparkVectors(column).dense(column.offset + begin, type);
  }
  return strides_.empty() ? read_numbers(found, type)
                          : gathered(read_numbers(found, type), strides_);
}

std::int64_t CellReader::bytes_in(const Column& column, std::int64_t row) const {
  const Survey found = survey(column, row, row + 1);
  if (found.flaw != Flaw::none) {
    return 0;
  }
  if (type_.kind != Kind::array) {
    return std::ssize(scalars_.at(*found.values, found.begin).value_or("")) + sizeof(std::string);
  }
  return (is_vector_ ? found.extents[0] : found.end - found.begin) * scalars_.width();
}

}  // namespace stoker::frames
