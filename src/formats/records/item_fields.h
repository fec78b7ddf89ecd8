#pragma once

// Plain data as the fields of a sample.

#include <string>
#include <utility>
#include <vector>

#include "formats/records/item.h"
#include "stoker/base/sample.h"

namespace stoker {

using NamedItems = std::vector<std::pair<std::string, const Item*>>;

/// Adds an item under `name`. The values of an inner map are named "outer.inner", and None is left
/// out.
void flatten_item(const std::string& name, const Item& item, NamedItems& values);

inline NamedItems flat_values(const Item& map) {
  NamedItems values;
  flatten_item("", map, values);
  return values;
}

/// Of a number, an array, or lists of them. Throws DataError for anything else.
Array array_of_item(const Item& item);

/// An array, a list of arrays if its rows differ, or what `strings_field` makes of strings.
Field list_field(const std::string& name, const Item::List& list);

}  // namespace stoker
