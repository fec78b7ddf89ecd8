#pragma once

#include <span>
#include <vector>

#include "stoker/base/sample.h"

/// Rows to blocks, and small blocks to larger ones.
namespace stoker::frames {

/// The elements of all the arrays, one after another. Those of a lone array are shared.
Array joined_elements(const std::vector<Array>& arrays, DType dtype);

/// One or more blocks whose fields differ in their rows alone, as one. A lone one is shared.
Batch joined_blocks(std::vector<Batch> blocks);

/// One or more rows as a block of lists of arrays and of strings, which shares their memory. Throws
/// UsageError unless all have the same fields.
Batch listed_rows(std::span<const Sample> rows);

/// The same with the arrays stacked. Throws UsageError unless those of a field have one type.
Batch stacked_rows(std::span<const Sample> rows);

/// Rows `begin` to `end` of a block of stacked arrays and lists of strings.
Batch part_of(const Batch& block, std::int64_t begin, std::int64_t end);

}  // namespace stoker::frames
