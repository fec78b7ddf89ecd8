#pragma once

#include <map>
#include <string>

#include "base/text.h"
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

}  // namespace stoker::python
