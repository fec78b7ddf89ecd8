#include "formats/records/item.h"

#include <atomic>

#include "formats/arrays/npy.h"
#include "formats/records/records.h"
#include "formats/size_limits.h"
#include "stoker/base/error.h"

namespace stoker {
namespace {

std::atomic<Unpickler> installed_unpickler = nullptr;

const Item* find(const Item::List& entries, std::string_view key) {
  for (std::size_t at = 0; at + 1 < entries.size(); at += 2) {
    const auto* name = entries[at].as<Item::String>();
    if (name != nullptr && name->contents == key) {
      return &entries[at + 1];
    }
  }
  return nullptr;
}

template <typename T>
const T& part_of_array(const Item* item) {
  const T* value = item == nullptr ? nullptr : item->as<T>();
  if (value == nullptr) {
    throw DataError("the description of a NumPy array is damaged");
  }
  return *value;
}

Array numpy_array(const Item::List& entries) {
  if (find(entries, "type")->as<Item::String>() == nullptr) {
    throw DataError("NumPy arrays of objects or structures are not supported, only numbers");
  }
  const std::string& code = part_of_array<Item::String>(find(entries, "type")).contents;
  std::vector<std::int64_t> extents;
  if (part_of_array<bool>(find(entries, "nd"))) {
    for (const Item& extent : part_of_array<Item::List>(find(entries, "shape"))) {
      extents.push_back(part_of_array<std::int64_t>(&extent));
    }
  }
  const NpyHeader header = parse_npy_type(code);
  if (header.kind != Kind::array) {
    throw DataError("expected a NumPy array of numbers, got one of strings");
  }
  const ArrayType type{header.dtype, Shape(extents)};
  const std::string& data = part_of_array<Item::String>(find(entries, "data")).contents;
  if (data.size() != type.byte_size()) {
    throw DataError("expected ", type.byte_size(), " bytes for an array of ", type,
                    ", but it is stored in ", data.size(), " bytes");
  }
  Array array = Array::from_bytes(type, data.data(), data.size());
  make_native(header, array.bytes());
  return array;
}

Item map_of(Item::List entries) {
  const bool has_data = find(entries, "data") != nullptr;
  if (has_data && find(entries, "nd") != nullptr && find(entries, "type") != nullptr) {
    return Item::of(numpy_array(entries));
  }
  if (has_data && find(entries, "complex") != nullptr && entries.size() == 4) {
    throw DataError("complex numbers are not supported");
  }
  return {Item::Map{std::move(entries)}};
}

/// The opcode for the protocol, and a protocol from 2 on. In msgpack that would be an empty map
/// with bytes after it.
bool is_pickle(Bytes record) { return record.size() > 2 && record[0] == 0x80 && record[1] >= 2; }

}  // namespace

void ItemBuilder::add(Item item) {
  check_count(++values_, max_values, "single values in a record");
  open_.back().push_back(std::move(item));
}

void ItemBuilder::add_string(std::string_view contents, bool is_text) {
  // A pickle can refer to one string any number of times.
  check_record_size(string_bytes_ += contents.size());
  add({Item::String{std::string(contents), is_text}});
}

void ItemBuilder::open() {
  check_count(open_.size(), max_depth, "levels of nesting in a record");
  open_.emplace_back();
}

void ItemBuilder::close(bool is_map) {
  Item::List items = std::move(open_.back());
  open_.pop_back();
  add(is_map ? map_of(std::move(items)) : Item{std::move(items)});
}

Item ItemBuilder::finish() { return std::move(open_.at(0).at(0)); }

void set_unpickler(Unpickler unpickler) { installed_unpickler = unpickler; }

bool is_serialized(Bytes record) {
  const int first = record.empty() ? 0 : record[0];
  return is_pickle(record) || (first > 0x80 && first <= 0x9F) || (first >= 0xDC && first <= 0xDF);
}

Item deserialize(Bytes record) {
  if (!is_pickle(record)) {
    return parse_msgpack(record);
  }
  const Unpickler unpickler = installed_unpickler;
  if (unpickler == nullptr) {
    throw UsageError("it holds pickles, which only Stoker's Python package reads; run ",
                     "`python -m stoker pack SOURCE OUT`, and use that pack from anywhere");
  }
  return unpickler(record);
}

}  // namespace stoker
