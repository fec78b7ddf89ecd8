#include "data/rows.h"

#include <algorithm>

#include "base/lists.h"
#include "base/values/field_finder.h"
#include "base/values/objects.h"

namespace stoker {
namespace {

/// Nothing unless the field is an array.
std::optional<ArrayType> row_type(const Field& field) {
  const auto* array = std::get_if<Array>(&field.value);
  return array == nullptr ? std::nullopt : std::optional(array->type().row());
}

ObjectPointer join_objects(const std::vector<Batch>& batches, const std::string& name) {
  std::vector<Field> rows;
  for (const Batch& batch : batches) {
    for (std::int64_t row = 0; row < batch.count(); ++row) {
      rows.push_back(sample_at(batch, row).field(name));
    }
  }
  return std::make_shared<ObjectList>(std::move(rows));
}

Field::Value join_field(const std::vector<Batch>& batches, const Field& first, std::int64_t count) {
  const std::string& name = first.name;
  if (std::holds_alternative<std::vector<std::string>>(first.value)) {
    std::vector<std::string> texts;
    for (const Batch& batch : batches) {
      append_all(texts, batch.texts(name));
    }
    return texts;
  }
  if (std::ranges::any_of(batches, [&](const Batch& one) { return one.field(name).object(); })) {
    return join_objects(batches, name);
  }
  const std::optional<ArrayType> type = row_type(first);
  const auto is_alike = [&](const Batch& batch) { return row_type(batch.field(name)) == type; };
  if (type && std::ranges::all_of(batches, is_alike)) {
    const Array joined(type->stacked(count));
    std::uint8_t* output = joined.data();
    for (const Batch& batch : batches) {
      output = std::ranges::copy(batch[name].bytes(), output).out;
    }
    return joined;
  }
  std::vector<Array> rows;
  for (const Batch& batch : batches) {
    const bool is_stacked = row_type(batch.field(name)).has_value();
    for (std::int64_t row = 0; row < batch.count(); ++row) {
      rows.push_back(is_stacked ? batch[name].row(row) : batch.arrays(name)[row]);
    }
  }
  return rows;
}

}  // namespace

std::optional<std::int64_t> row_count(const Field& field) {
  if (const auto* texts = std::get_if<std::vector<std::string>>(&field.value)) {
    return std::ssize(*texts);
  }
  if (const auto* arrays = std::get_if<std::vector<Array>>(&field.value)) {
    return std::ssize(*arrays);
  }
  if (const ObjectList* list = ObjectList::in(field)) {
    return std::ssize(list->rows());
  }
  const auto* array = std::get_if<Array>(&field.value);
  return array != nullptr && array->shape().rank() > 0 ? std::optional(array->shape()[0])
                                                       : std::nullopt;
}

Sample sample_at(const Batch& batch, std::int64_t row) {
  Sample sample;
  for (const Field& field : batch.fields()) {
    if (row_count(field) != batch.count()) {
      continue;
    }
    if (const auto* texts = std::get_if<std::vector<std::string>>(&field.value)) {
      sample.fields().emplace_back(field.name, texts->at(row), field.kind);
    } else if (const auto* arrays = std::get_if<std::vector<Array>>(&field.value)) {
      sample.fields().emplace_back(field.name, arrays->at(row), field.kind);
    } else if (const ObjectList* list = ObjectList::in(field)) {
      Field entry = list->rows().at(row);
      entry.name = field.name;
      sample.fields().push_back(std::move(entry));
    } else {
      sample.fields().emplace_back(field.name, std::get<Array>(field.value).row(row), field.kind);
    }
  }
  return sample;
}

Batch joined_rows(const std::vector<Batch>& batches) {
  Batch joined;
  joined.set_count(sum_of(batches, &Batch::count));
  for (const Field& field : batches.front().fields()) {
    // Each batch cut down to this field, which is then found at once.
    const std::vector<Batch> parts = list_of(batches, [&](const Batch& batch) {
      Batch part{field_near(batch, joined.fields().size(), field.name)};
      part.set_count(batch.count());
      return part;
    });
    Field::Value value = join_field(parts, field, joined.count());
    const Kind kind = Field::suits(value, field.kind) ? field.kind : Kind::object;
    joined.fields().emplace_back(field.name, std::move(value), kind);
  }
  return joined;
}

}  // namespace stoker
