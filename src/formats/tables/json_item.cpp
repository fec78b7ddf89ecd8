#include "formats/tables/json_item.h"

#include <utility>

#include "base/encoding/text.h"
#include "base/lists.h"
#include "formats/coco/coco_json.h"

namespace stoker {
namespace {

/// The events of the library's parser.
class ItemEvents {
 public:
  bool null() { return add({}); }
  bool boolean(bool value) { return add({value}); }
  bool number_integer(std::int64_t value) { return add({value}); }
  bool number_unsigned(std::uint64_t value) {
    return std::in_range<std::int64_t>(value) ? add({static_cast<std::int64_t>(value)})
                                              : string(std::to_string(value));
  }
  bool number_float(double value, const std::string& text) {
    return text.find_first_of(".eE") == std::string::npos ? string(text) : add({value});
  }
  bool string(const std::string& text) {
    builder_.add_string(text, /*is_text=*/true);
    return true;
  }
  bool key(const std::string& text) { return string(text); }
  static bool binary(const Json::binary_t& /*bytes*/) { return false; }
  bool start_object(std::size_t /*size*/) { return open(); }
  bool end_object() { return close(/*is_map=*/true); }
  bool start_array(std::size_t /*size*/) { return open(); }
  bool end_array() { return close(/*is_map=*/false); }

  static bool parse_error(std::size_t byte, const std::string& /*token*/,
                          const Json::exception& error) {
    constexpr std::size_t max_cause_size = 200;
    const std::string_view message = error.what();
    throw DataError("invalid JSON at byte ", byte, " of the row: ",
                    printable(message.substr(message.find(": ") + 2, max_cause_size)));
  }

  Item finish() { return builder_.finish(); }

 private:
  bool add(Item item) {
    builder_.add(std::move(item));
    return true;
  }
  bool open() {
    builder_.open();
    return true;
  }
  bool close(bool is_map) {
    builder_.close(is_map);
    return true;
  }

  ItemBuilder builder_;
};

}  // namespace

Item parse_json_item(std::string_view text) {
  ItemEvents events;
  Json::sax_parse(with_nan_as_null(std::string(text)), &events);
  return events.finish();
}

std::string json_text_of(const Item& item) {  // NOLINT(misc-no-recursion): the builder limits it.
  if (const auto* list = item.as<Item::List>()) {
    return "[" + join(list_of(*list, json_text_of), ",") + "]";
  }
  if (const auto* map = item.as<Item::Map>()) {
    std::vector<std::string> members;
    for (std::size_t at = 0; at < map->entries.size(); at += 2) {
      members.push_back(json_text_of(map->entries[at]) + ":" + json_text_of(map->entries[at + 1]));
    }
    return "{" + join(members, ",") + "}";
  }
  if (const auto* string = item.as<Item::String>()) {
    return to_text(string->contents);
  }
  if (const auto* whole = item.as<std::int64_t>()) {
    return std::to_string(*whole);
  }
  if (const auto* real = item.as<double>()) {
    return to_text(*real);
  }
  const auto* truth = item.as<bool>();
  return truth == nullptr ? "null" : to_text(*truth);
}

}  // namespace stoker
