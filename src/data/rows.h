#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "stoker/base/sample.h"

namespace stoker {

/// How many rows a batch's field has. Nothing if it is a single value.
std::optional<std::int64_t> row_count(const Field& field);

/// One sample of a batch, sharing its memory. Fields without a row for each sample are left out.
Sample sample_at(const Batch& batch, std::int64_t row);

/// The rows of one or more batches with the same fields, one after another, in new memory. A field
/// whose rows differ in type from batch to batch becomes a list of arrays.
Batch joined_rows(const std::vector<Batch>& batches);

}  // namespace stoker
