// The trial that tells whether a reduction may be called on its own results.

#include <algorithm>
#include <cmath>

#include "base/numbers.h"
#include "base/values/field_finder.h"
#include "frames/operations/reduction.h"

namespace stoker::frames {
namespace {

Sample filled_like(const Sample& like, int number) {
  Sample row = like;
  for (Field& field : row.fields()) {
    const auto* array = std::get_if<Array>(&field.value);
    if (array == nullptr) {
      field.value = concat(number);
      continue;
    }
    const DType dtype = array->dtype();
    const Array filled({dtype == DType::float16 ? DType::float32 : dtype, array->shape()});
    fill(filled, dtype == DType::boolean ? number / 5 : number);
    field.value = narrowed(filled, dtype);
  }
  return row;
}

bool agree(const Field& one, const Field& other) {
  const auto* first = std::get_if<Array>(&one.value);
  const auto* second = std::get_if<Array>(&other.value);
  if (first == nullptr || second == nullptr || first->shape() != second->shape()) {
    return one.value == other.value;
  }
  // Above the rounding of any type, since a false alarm would refuse a sound function.
  constexpr double tolerance = 0.02;
  for (std::int64_t at = 0; at < first->shape().element_count(); ++at) {
    const double value = number_at(*first, at);
    if (std::abs(value - number_at(*second, at)) > tolerance * std::max(std::abs(value), 1.0)) {
      return false;
    }
  }
  return true;
}

}  // namespace

void check_associative(const Sample& like, const TwoWays& reduce) {
  std::pair<Sample, Sample> results;
  try {
    results = reduce({filled_like(like, 7), filled_like(like, 1), filled_like(like, 2)});
  } catch (const std::exception&) {
    return;
  }
  FieldFinder second(results.second);
  for (const Field& field : results.first.fields()) {
    if (!agree(field, second.field(field.name))) {
      throw UsageError("the result '", field.name,
                       "' depends on how the rows are grouped, so the function is not associative. "
                       "A reduction is called on its own results, as a sum or a maximum can be; "
                       "for a mean or a count, map to a column of ones first and sum that too");
    }
  }
}

}  // namespace stoker::frames
