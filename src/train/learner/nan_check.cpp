#include "train/learner/nan_check.h"

#include <algorithm>

#include "base/encoding/bytes.h"
#include "stoker/base/error.h"

namespace stoker {
namespace {

/// In every floating-point format, a NaN's bits without the sign exceed those of infinity.
template <typename Bits>
bool any_above(Bytes bytes, Bits infinity) {
  constexpr Bits without_sign = static_cast<Bits>(~Bits{0}) >> 1;
  Bits highest = 0;
  for (std::size_t at = 0; at < bytes.size(); at += sizeof(Bits)) {
    highest = std::max<Bits>(highest, load<Bits>(&bytes[at]) & without_sign);
  }
  return highest > infinity;
}

bool has_nan(const Array& array) {
  switch (array.dtype()) {
    case DType::float16:
      return any_above<std::uint16_t>(array.bytes(), 0x7C00);
    case DType::bfloat16:
      return any_above<std::uint16_t>(array.bytes(), 0x7F80);
    case DType::float32:
      return any_above<std::uint32_t>(array.bytes(), 0x7F800000);
    case DType::float64:
      return any_above<std::uint64_t>(array.bytes(), 0x7FF0000000000000);
    default:
      return false;
  }
}

}  // namespace

void refuse_nan(const NamedArrays& weights, std::int64_t step) {
  for (const auto& [name, array] : weights) {
    if (has_nan(array)) {
      throw TrainingError("after step ", step, " the weight '", name,
                          "' holds NaN, so it was not saved. Try a lower learning rate");
    }
  }
}

}  // namespace stoker
