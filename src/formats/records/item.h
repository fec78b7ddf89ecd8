#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <variant>
#include <vector>

#include "base/encoding/bytes.h"
#include "stoker/base/array.h"

namespace stoker {

/// A record, or a part of one, as plain data: what msgpack, a pickle or a list of tensors holds.
struct Item {
  struct String {
    std::string contents;
    bool is_text = false;
  };
  using List = std::vector<Item>;
  struct Map {
    /// A key, its value, the next key, and so on.
    List entries;
  };

  template <typename T>
  const T* as() const {
    return std::get_if<T>(&value);
  }
  const Array* array() const {
    const auto* pointer = as<std::shared_ptr<const Array>>();
    return pointer == nullptr ? nullptr : pointer->get();
  }
  static Item of(Array array) { return {std::make_shared<const Array>(std::move(array))}; }

  /// An array is behind a pointer so that the items of a long list stay small.
  std::variant<std::monostate, bool, std::int64_t, double, String, std::shared_ptr<const Array>,
               List, Map>
      value;
};

/// Assembles an Item from a parser's events, and throws DataError as soon as it passes a limit. A
/// map of the form that msgpack-numpy writes becomes an array.
class ItemBuilder {
 public:
  static constexpr std::size_t max_depth = 32;
  static constexpr std::size_t max_values = std::size_t{1} << 24;

  void add(Item item);
  void add_string(std::string_view contents, bool is_text);
  /// The items up to the matching `close` are its contents.
  void open();
  void close(bool is_map);
  Item finish();

 private:
  std::vector<Item::List> open_ = std::vector<Item::List>(1);
  std::size_t values_ = 0;
  std::uint64_t string_bytes_ = 0;
};

/// Throws DataError unless `record` is exactly one msgpack value.
Item parse_msgpack(Bytes record);

/// Lets pickled records be read, which are otherwise refused. Call it once, before any is opened.
using Unpickler = Item (*)(Bytes record);
void set_unpickler(Unpickler unpickler);

/// Whether a record starts as a pickle does, or as a list or a map does in msgpack.
bool is_serialized(Bytes record);

/// A record in msgpack or pickle, whichever it is.
Item deserialize(Bytes record);

}  // namespace stoker
