#include "frames/blocks/stacking.h"

#include <algorithm>
#include <utility>

#include "base/encoding/text.h"
#include "base/lists.h"
#include "base/values/field_finder.h"
#include "data/rows.h"
#include "stoker/base/error.h"

namespace stoker::frames {
namespace {

template <typename T>
std::vector<T> values_named(const std::string& name, std::size_t place,
                            std::span<const Sample> rows) {
  return list_of(rows, [&](const Sample& row) {
    const T* value = std::get_if<T>(&field_near(row, place, name).value);
    if (value == nullptr) {
      throw UsageError("'", name, "' must be one array in every row, or one string in every row");
    }
    return *value;
  });
}

}  // namespace

Array joined_elements(const std::vector<Array>& arrays, DType dtype) {
  const std::int64_t count =
      sum_of(arrays, [](const Array& array) { return array.shape().element_count(); });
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
  return blocks.size() == 1 ? std::move(blocks[0]) : joined_rows(blocks);
}

Batch listed_rows(std::span<const Sample> rows) {
  for (const Sample& row : rows) {
    const auto name = &Field::name;
    if (!std::ranges::is_permutation(row.fields(), rows[0].fields(), {}, name, name)) {
      throw UsageError("one row has ", quoted_list(rows[0].names()), ", but another has ",
                       quoted_list(row.names()));
    }
  }
  Batch block;
  block.set_count(std::ssize(rows));
  for (const Field& field : rows[0].fields()) {
    const std::size_t place = block.fields().size();
    Field::Value values = std::holds_alternative<std::string>(field.value)
                              ? Field::Value(values_named<std::string>(field.name, place, rows))
                              : Field::Value(values_named<Array>(field.name, place, rows));
    block.fields().emplace_back(field.name, std::move(values), field.kind);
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
    field.value = joined_elements(*arrays, type.dtype).view(type.stacked(block.count()));
  }
  return block;
}

Batch part_of(const Batch& block, std::int64_t begin, std::int64_t end) {
  Batch part;
  part.set_count(end - begin);
  for (const Field& field : block.fields()) {
    if (const auto* array = std::get_if<Array>(&field.value)) {
      const ArrayType row = array->type().row();
      part.fields().emplace_back(
          field.name, array->view(row.stacked(end - begin), begin * row.byte_size()), field.kind);
    } else {
      const auto first = std::get<std::vector<std::string>>(field.value).begin();
      part.fields().emplace_back(field.name, std::vector(first + begin, first + end), field.kind);
    }
  }
  return part;
}

}  // namespace stoker::frames
