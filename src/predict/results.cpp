#include "predict/results.h"

#include <algorithm>

#include "base/encoding/text.h"
#include "data/rows.h"
#include "stoker/base/error.h"

namespace stoker {
namespace {

/// Nothing unless the field is an array.
std::optional<ArrayType> row_type(const Field& field) {
  const auto* array = std::get_if<Array>(&field.value);
  if (array == nullptr) {
    return std::nullopt;
  }
  return ArrayType{array->dtype(), Shape(array->shape().extents().subspan(1)),
                   array->type().layout};
}

ObjectPointer join_objects(const std::vector<Batch>& results, const std::string& name) {
  std::vector<Field> rows;
  for (const Batch& result : results) {
    for (std::int64_t row = 0; row < result.count(); ++row) {
      rows.push_back(sample_at(result, row).field(name));
    }
  }
  return std::make_shared<ObjectList>(std::move(rows));
}

Field::Value join_field(const std::vector<Batch>& results, const Field& first, std::int64_t count) {
  const std::string& name = first.name;
  if (std::holds_alternative<std::vector<std::string>>(first.value)) {
    std::vector<std::string> texts;
    for (const Batch& result : results) {
      std::ranges::copy(result.texts(name), std::back_inserter(texts));
    }
    return texts;
  }
  if (std::ranges::any_of(results, [&](const Batch& one) { return one.field(name).object(); })) {
    return join_objects(results, name);
  }
  const std::optional<ArrayType> type = row_type(first);
  const auto is_alike = [&](const Batch& result) { return row_type(result.field(name)) == type; };
  if (type && std::ranges::all_of(results, is_alike)) {
    const Array joined({type->dtype, type->shape.stacked(count), type->layout});
    std::uint8_t* output = joined.data();
    for (const Batch& result : results) {
      output = std::ranges::copy(result[name].bytes(), output).out;
    }
    return joined;
  }
  std::vector<Array> rows;
  for (const Batch& result : results) {
    const bool is_stacked = row_type(result.field(name)).has_value();
    for (std::int64_t row = 0; row < result.count(); ++row) {
      rows.push_back(is_stacked ? result[name].row(row) : result.arrays(name)[row]);
    }
  }
  return rows;
}

}  // namespace

void settle_result(Batch& result, std::int64_t count) {
  if (result.fields().empty()) {
    throw UsageError("the model's result has no fields");
  }
  for (Field& field : result.fields()) {
    field.container = Container::none;
    if (const std::optional<std::int64_t> rows = row_count(field); rows != count) {
      throw UsageError("the model's result '", field.name, "' must have a row for each of the ",
                       count, " samples, but ", rows ? concat("has ", *rows) : "is a single value");
    }
  }
  result.set_count(count);
}

Batch join_results(const std::vector<Batch>& results) {
  Batch joined;
  joined.set_count(0);
  for (const Batch& result : results) {
    if (!std::ranges::is_permutation(result.names(), results.front().names())) {
      throw UsageError("the model's results had the fields ", quoted_list(results.front().names()),
                       " at first, and ", quoted_list(result.names()), " from sample ",
                       joined.count(), " on");
    }
    joined.set_count(joined.count() + result.count());
  }
  if (!results.empty()) {
    for (const Field& field : results.front().fields()) {
      Field::Value value = join_field(results, field, joined.count());
      const Kind kind = Field::suits(value, field.kind) ? field.kind : Kind::object;
      joined.set({field.name, std::move(value), kind});
    }
  }
  return joined;
}

}  // namespace stoker
