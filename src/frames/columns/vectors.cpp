#include "frames/columns/vectors.h"

#include <algorithm>

namespace stoker::frames {

bool is_spark_vector(const ColumnType& type) {
  static const ColumnType expected{"",
                                   "+s",
                                   {{"type", "c"},
                                    {"size", "i"},
                                    {"indices", "+l", {{"", "i"}}},
                                    {"values", "+l", {{"", "g"}}}}};
  return have_one_layout(type, expected) &&
         std::ranges::equal(type.children, expected.children, {}, &ColumnType::name,
                            &ColumnType::name);
}

bool SparkVectors::is_dense(std::int64_t row) const {
  return parts_[vector_type].entry<std::int8_t>(row) == 1;
}

SparkVectors::Range SparkVectors::range_of(VectorPart part, std::int64_t row) const {
  return {parts_[part].entry<std::int32_t>(row), parts_[part].entry<std::int32_t>(row + 1)};
}

bool SparkVectors::has_null(VectorPart part, std::int64_t row) const {
  const Range range = range_of(part, row);
  return parts_[part].is_null(row) || parts_[part].children[0].has_null(range.begin, range.end);
}

std::optional<std::int64_t> SparkVectors::size(std::int64_t row) const {
  if (parts_[vector_type].is_null(row) || has_null(vector_values, row)) {
    return std::nullopt;
  }
  const Range values = range_of(vector_values, row);
  if (is_dense(row)) {
    return values.end - values.begin;
  }
  const Range indices = range_of(vector_indices, row);
  if (parts_[vector_size].is_null(row) || has_null(vector_indices, row) ||
      indices.end - indices.begin != values.end - values.begin) {
    return std::nullopt;
  }
  std::int64_t last = -1;
  for (std::int64_t at = indices.begin; at < indices.end; ++at) {
    const auto index = parts_[vector_indices].children[0].entry<std::int32_t>(at);
    if (index <= last) {
      return std::nullopt;
    }
    last = index;
  }
  const std::int64_t size = parts_[vector_size].entry<std::int32_t>(row);
  return last < size ? std::optional(size) : std::nullopt;
}

Array SparkVectors::dense(std::int64_t first_row, const ArrayType& type) const {
  Array result(type);
  std::ranges::fill(result.values<double>(), 0);
  for (std::int64_t row = first_row; row < first_row + type.shape[0]; ++row) {
    const std::span<double> output = result.row(row - first_row).values<double>();
    const Range values = range_of(vector_values, row);
    const bool has_indices = !is_dense(row);
    const std::int64_t first_index = range_of(vector_indices, row).begin;
    for (std::int64_t at = 0; at < values.end - values.begin; ++at) {
      const std::int64_t index =
          has_indices ? parts_[vector_indices].children[0].entry<std::int32_t>(first_index + at)
                      : at;
      output[index] = parts_[vector_values].children[0].entry<double>(values.begin + at);
    }
  }
  return result;
}

}  // namespace stoker::frames
