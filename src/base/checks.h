#pragma once

#include <cstdint>
#include <string_view>

#include "stoker/base/error.h"

/// Checks of an argument's range. Each throws a UsageError that starts with `name`.
namespace stoker {

inline void check_at_least(std::string_view name, std::int64_t value, std::int64_t least) {
  if (value < least) {
    throw UsageError(name, " must be at least ", least, ", not ", value);
  }
}

/// NaN does not pass.
inline void check_positive(std::string_view name, double value) {
  if (!(value > 0)) {
    throw UsageError(name, " must be above 0, not ", value);
  }
}

/// Both ends are allowed.
inline void check_between(std::string_view name, std::int64_t value, std::int64_t least,
                          std::int64_t most) {
  if (value < least || value > most) {
    throw UsageError(name, " must be between ", least, " and ", most, ", not ", value);
  }
}

}  // namespace stoker
