#pragma once

#include <nlohmann/json.hpp>

#include <cmath>
#include <cstdint>
#include <limits>
#include <map>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "stoker/base/error.h"

namespace stoker {

template <typename T, typename = void>
struct JsonConversions : nlohmann::adl_serializer<T> {};

/// The library casts any number to an integer, so 1.5 and 2^32 + 1 would both pass for 1.
template <typename T>
struct JsonConversions<T, std::enable_if_t<std::is_integral_v<T> && !std::is_same_v<T, bool>>> {
  static void to_json(auto& json, T value) { nlohmann::to_json(json, value); }

  static void from_json(const auto& json, T& value) {
    if (json.is_number() && !fits(json)) {
      throw DataError(json.dump(), " does not fit in ", std::is_signed_v<T> ? "int" : "uint",
                      8 * sizeof(T));
    }
    nlohmann::from_json(json, value);
  }

 private:
  static bool fits(const auto& number) {
    if (const auto* natural = number.template get_ptr<const std::uint64_t*>()) {
      return std::in_range<T>(*natural);
    }
    if (const auto* whole = number.template get_ptr<const std::int64_t*>()) {
      return std::in_range<T>(*whole);
    }
    const double real = number.template get<double>();
    return real == std::floor(real) && real >= static_cast<double>(std::numeric_limits<T>::min()) &&
           real < std::ldexp(1.0, std::numeric_limits<T>::digits);
  }
};

using Json = nlohmann::basic_json<std::map, std::vector, std::string, bool, std::int64_t,
                                  std::uint64_t, double, std::allocator, JsonConversions>;

/// JSON text, on one line unless an indent is given. Bytes that are not UTF-8, which file names
/// can hold, become U+FFFD.
std::string to_text(const Json& json, int indent = -1);

/// Copying, comparing and printing JSON recurse, so brackets that lie deeper than `max_depth` are a
/// DataError. Bad syntax is the library's exception.
Json parse_json(std::string_view text, int max_depth = 100);

/// Parses `text` and passes it to `convert`. Bad syntax, a missing key and a value of the wrong
/// type all become a DataError.
template <typename Convert>
auto read_json(std::string_view text, const Convert& convert) {
  try {
    return convert(parse_json(text));
  } catch (const Json::exception& error) {
    const std::string_view message = error.what();
    throw DataError("invalid JSON: ", message.substr(message.find("] ") + 2));
  }
}

}  // namespace stoker

// These define `to_json` and `from_json` for a struct, as the library's macros do for its own type.
// With the second, a field whose key is missing keeps its value.
#define STOKER_JSON_FIELDS(Type, ...) STOKER_JSON_FUNCTIONS(Type, STOKER_READ_FIELD, __VA_ARGS__)
#define STOKER_OPTIONAL_JSON_FIELDS(Type, ...) \
  STOKER_JSON_FUNCTIONS(Type, STOKER_READ_OPTIONAL_FIELD, __VA_ARGS__)

#define STOKER_WRITE_FIELD(field) json[#field] = value.field;
#define STOKER_READ_FIELD(field) json.at(#field).get_to(value.field);
#define STOKER_READ_OPTIONAL_FIELD(field) value.field = json.value(#field, value.field);
#define STOKER_JSON_FUNCTIONS(Type, READ, ...)                                              \
  void to_json(stoker::Json& json, const Type& value) {                                     \
    NLOHMANN_JSON_EXPAND(NLOHMANN_JSON_PASTE(STOKER_WRITE_FIELD, __VA_ARGS__))              \
  }                                                                                         \
  void from_json(const stoker::Json& json, Type& value) { /* NOLINT(*-macro-parentheses) */ \
    NLOHMANN_JSON_EXPAND(NLOHMANN_JSON_PASTE(READ, __VA_ARGS__))                            \
  }
