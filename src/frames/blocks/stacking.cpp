#include "frames/blocks/stacking.h"

#include <algorithm>
#include <utility>

#include "base/encoding/text.h"
#include "stoker/base/error.h"

namespace stoker::frames {
namespace {

ArrayType with_rows(const Array& stacked, std::int64_t rows) {
  return {stacked.dtype(), Shape(stacked.shape().extents().subspan(1)).stacked(rows),
          stacked.type().layout};
}

template <typename T>
std::vector<T> values_named(const std::string& name, std::span<const Sample> rows) {
  std::vector<T> values;
  values.reserve(rows.size());
  for (const Sample& row : rows) {
    const T* value = std::get_if<T>(&row.field(name).value);
    if (value == nullptr) {
      throw UsageError("'", name, "' must be one array in every row, or one string in every row");
    }
    values.push_back(*value);
  }
  return values;
}

}  // namespace

Array joined_elements(const std::vector<Array>& arrays, DType dtype) {
  std::int64_t count = 0;
  for (const Array& array : arrays) {
    count += array.shape().element_count();
  }
  if (arrays.size() == 1) {
    return arrays[0].view({dtype, {count}});
  }
  Array joined({dtype, {count}});
  std::uint8_t* output = joined.data();
  for (const Array& array : arrays) {
    output = std::ranges::copy(array.bytes(), output).out;
  }
  return joined;
}

Batch joined_blocks(std::vector<Batch> blocks) {
  if (blocks.size() == 1) {
    return std::move(blocks[0]);
  }
  Batch joined;
  joined.set_count(0);
  for (const Batch& block : blocks) {
    joined.set_count(joined.count() + block.count());
  }
  for (std::size_t index = 0; index < blocks[0].fields().size(); ++index) {
    std::vector<Array> arrays;
    std::vector<std::string> strings;
    for (Batch& block : blocks) {
      Field::Value& value = block.fields()[index].value;
      if (const auto* array = std::get_if<Array>(&value)) {
        arrays.push_back(*array);
      } else {
        std::ranges::move(std::get<std::vector<std::string>>(value), std::back_inserter(strings));
      }
    }
    Field& field = joined.fields().emplace_back(blocks[0].fields()[index]);
    field.value = std::move(strings);
    if (!arrays.empty()) {
      field.value =
          joined_elements(arrays, arrays[0].dtype()).view(with_rows(arrays[0], joined.count()));
    }
  }
  return joined;
}

Batch listed_rows(std::span<const Sample> rows) {
  for (const Sample& row : rows) {
    const auto is_in_row = [&](const Field& field) { return row.find(field.name) != nullptr; };
    if (row.fields().size() != rows[0].fields().size() ||
        !std::ranges::all_of(rows[0].fields(), is_in_row)) {
      throw UsageError("one row has ", quoted_list(rows[0].names()), ", but another has ",
                       quoted_list(row.names()));
    }
  }
  Batch block;
  block.set_count(std::ssize(rows));
  for (const Field& field : rows[0].fields()) {
    block.set({field.name,
               std::holds_alternative<std::string>(field.value)
                   ? Field::Value(values_named<std::string>(field.name, rows))
                   : Field::Value(values_named<Array>(field.name, rows)),
               field.kind});
  }
  return block;
}

Batch stacked_rows(std::span<const Sample> rows) {
  Batch block = listed_rows(rows);
  for (Field& field : block.fields()) {
    const auto* arrays = std::get_if<std::vector<Array>>(&field.value);
    if (arrays == nullptr) {
      continue;
    }
    const ArrayType type = arrays->front().type();
    for (const Array& array : *arrays) {
      if (array.type() != type) {
        throw UsageError("'", field.name, "' is ", type, " in one row and ", array.type(),
                         " in another, so they cannot be stacked");
      }
    }
    field.value = joined_elements(*arrays, type.dtype)
                      .view({type.dtype, type.shape.stacked(block.count()), type.layout});
  }
  return block;
}

Batch part_of(const Batch& block, std::int64_t begin, std::int64_t end) {
  Batch part;
  part.set_count(end - begin);
  for (const Field& field : block.fields()) {
    if (const auto* array = std::get_if<Array>(&field.value)) {
      const std::size_t offset = with_rows(*array, begin).byte_size();
      part.set({field.name, array->view(with_rows(*array, end - begin), offset), field.kind});
    } else {
      const auto first = std::get<std::vector<std::string>>(field.value).begin();
      part.set({field.name, std::vector(first + begin, first + end), field.kind});
    }
  }
  return part;
}

}  // namespace stoker::frames
