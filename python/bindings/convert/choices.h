#pragma once

#include <map>
#include <string>

#include "base/encoding/text.h"
#include "stoker/base/array.h"
#include "stoker/base/error.h"

namespace stoker::python {

/// The value of an enumeration, which Python gives as a string.
template <typename T>
T choose(std::string_view option, const std::string& given,
         const std::map<std::string, T>& choices) {
  const auto found = choices.find(given);
  if (found == choices.end()) {
    throw UsageError(option, " must be one of ", quoted_keys(choices), ", not '", given, "'");
  }
  return found->second;
}

inline DType dtype_named(const std::string& name) {
  std::map<std::string, DType> dtypes;
  for (auto number = static_cast<int>(DType::boolean); number <= static_cast<int>(DType::float64);
       ++number) {
    dtypes.emplace(name_of(static_cast<DType>(number)), static_cast<DType>(number));
  }
  return choose("dtype", name, dtypes);
}

}  // namespace stoker::python
