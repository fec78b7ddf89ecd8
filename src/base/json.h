#pragma once

#include <nlohmann/json.hpp>

#include <string>

#include "stoker/base/error.h"

namespace stoker {

using Json = nlohmann::json;

/// JSON text, on one line unless an indent is given. Bytes that are not UTF-8, which file names
/// can hold, become U+FFFD.
inline std::string to_text(const Json& json, int indent = -1) {
  return json.dump(indent, ' ', false, Json::error_handler_t::replace);
}

/// Parses `text` and passes it to `convert`. Bad syntax, a missing key and a value of the wrong
/// type all become a DataError.
template <typename Convert>
auto read_json(std::string_view text, const Convert& convert) {
  try {
    return convert(Json::parse(text));
  } catch (const Json::exception& error) {
    const std::string_view message = error.what();
    throw DataError("invalid JSON: ", message.substr(message.find("] ") + 2));
  }
}

}  // namespace stoker
