#pragma once

#include <cstdint>
#include <optional>

#include "base/values/objects.h"
#include "stoker/base/sample.h"

namespace stoker {

/// How many rows a batch's field has. Nothing if it is a single value.
inline std::optional<std::int64_t> row_count(const Field& field) {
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

/// One sample of a batch, sharing its memory. Fields without a row for each sample are left out.
inline Sample sample_at(const Batch& batch, std::int64_t row) {
  Sample sample;
  for (const Field& field : batch.fields()) {
    if (row_count(field) != batch.count()) {
      continue;
    }
    if (const auto* texts = std::get_if<std::vector<std::string>>(&field.value)) {
      sample.set({field.name, texts->at(row), field.kind});
    } else if (const auto* arrays = std::get_if<std::vector<Array>>(&field.value)) {
      sample.set({field.name, arrays->at(row), field.kind});
    } else if (const ObjectList* list = ObjectList::in(field)) {
      Field entry = list->rows().at(row);
      entry.name = field.name;
      sample.set(std::move(entry));
    } else {
      sample.set({field.name, std::get<Array>(field.value).row(row), field.kind});
    }
  }
  return sample;
}

}  // namespace stoker
