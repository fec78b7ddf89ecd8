#include "formats/records/item_fields.h"

#include <algorithm>

#include "base/lists.h"
#include "base/values/elements.h"
#include "formats/records/foreign_fields.h"
#include "formats/records/records.h"
#include "formats/size_limits.h"

namespace stoker {
namespace {

std::string key_text(const Item& key) {
  if (const auto* number = key.as<std::int64_t>()) {
    return std::to_string(*number);
  }
  if (const auto* string = key.as<Item::String>()) {
    return string->contents;
  }
  throw DataError("expected the keys of a map to be text or whole numbers");
}

bool have_one_type(const std::vector<Array>& rows) {
  return std::ranges::all_of(rows, [&](const Array& row) { return row.type() == rows[0].type(); });
}

/// Whole numbers among fractions become float64 too, as in NumPy.
std::vector<Array> rows_of(const Item::List& list) {  // NOLINT(*-no-recursion)
  std::vector<Array> rows = list_of(list, array_of_item);
  if (std::ranges::count(rows, DType::float64, &Array::dtype) > 0) {
    for (Array& row : rows) {
      row = row.dtype() == DType::int64 ? converted<double>(row) : row;
    }
  }
  return rows;
}

Array stack(const std::vector<Array>& rows) {
  if (rows.empty()) {
    return Array({DType::int64, {0}});
  }
  if (!have_one_type(rows)) {
    throw DataError("the rows of an inner list differ in type or length");
  }
  Array result({rows[0].dtype(), rows[0].shape().stacked(std::ssize(rows))});
  std::uint8_t* output = result.data();
  for (const Array& row : rows) {
    output = std::ranges::copy(row.bytes(), output).out;
  }
  return result;
}

bool is_string(const Item& item) { return item.as<Item::String>() != nullptr; }

}  // namespace

// NOLINTNEXTLINE(*-no-recursion)
void flatten_item(const std::string& name, const Item& item, NamedItems& values) {
  if (const auto* map = item.as<Item::Map>()) {
    for (std::size_t at = 0; at < map->entries.size(); at += 2) {
      flatten_item((name.empty() ? "" : name + ".") + key_text(map->entries[at]),
                   map->entries[at + 1], values);
    }
  } else if (item.as<std::monostate>() == nullptr) {
    values.emplace_back(name, &item);
  }
  check_count(values.size(), max_record_fields, "fields in a record");
}

Array array_of_item(const Item& item) {  // NOLINT(*-no-recursion)
  if (const auto* list = item.as<Item::List>()) {
    return stack(rows_of(*list));
  }
  if (const auto* whole = item.as<std::int64_t>()) {
    return Array::scalar(*whole);
  }
  if (const auto* fraction = item.as<double>()) {
    return Array::scalar(*fraction);
  }
  if (const auto* truth = item.as<bool>()) {
    return Array::scalar(*truth);
  }
  if (item.array() == nullptr) {
    throw DataError("a list must hold only strings, only numbers, or only arrays");
  }
  return *item.array();
}

Field list_field(const std::string& name, const Item::List& list) {
  if (list.empty() || !std::ranges::all_of(list, is_string)) {
    std::vector<Array> rows = rows_of(list);
    return have_one_type(rows) ? array_field(name, stack(rows))
                               : Field(name, std::move(rows), Kind::array);
  }
  return strings_field(name, list_of(list, key_text), list[0].as<Item::String>()->is_text);
}

}  // namespace stoker
