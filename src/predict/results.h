#pragma once

#include "data/rows.h"
#include "stoker/base/error.h"

namespace stoker {

/// Throws UsageError unless a model's result has fields, each with `count` rows. Sets its count.
inline void settle_result(Batch& result, std::int64_t count) {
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

}  // namespace stoker
