#pragma once

#include <cstdlib>
#include <string>

namespace stoker {

/// A variable of the environment, or an empty text if it is not set.
inline std::string variable_or_empty(const char* name) {
  const char* value = std::getenv(name);  // NOLINT(concurrency-mt-unsafe): Stoker never sets one.
  return value == nullptr ? "" : value;
}

}  // namespace stoker
