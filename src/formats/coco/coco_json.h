#pragma once

#include <string>
#include <vector>

#include "base/encoding/json.h"

/// JSON as labelling tools write it, and Python's `json` and pycocotools take it.
namespace stoker {

/// Python writes NaN, Infinity and -Infinity, which JSON lacks. They become null.
std::string with_nan_as_null(std::string text);

template <typename Convert>
auto read_coco_json(std::string text, const Convert& convert) {
  return read_json(with_nan_as_null(std::move(text)), convert);
}

/// The number that a string spells, as "12.5" does, and any other value as it is.
Json spelled_number(const Json& value);

template <typename T>
T coco_number(const Json& value) {
  return value.is_string() ? spelled_number(value).get<T>() : value.get<T>();
}

template <typename T>
std::vector<T> coco_numbers(const Json& list) {
  std::vector<T> numbers;
  for (const Json& value : list.get_ref<const Json::array_t&>()) {
    numbers.push_back(coco_number<T>(value));
  }
  return numbers;
}

}  // namespace stoker
