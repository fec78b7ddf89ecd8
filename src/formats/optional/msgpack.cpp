#define MSGPACK_NO_BOOST
#include <limits>
#include <msgpack.hpp>

#include "formats/records/item.h"
#include "stoker/base/error.h"

namespace stoker {
namespace {

/// Unlike the library's own tree, it reserves nothing for the length that a list claims to have.
struct Visitor : msgpack::null_visitor {
  bool visit_nil() { return add({}); }
  bool visit_boolean(bool value) { return add({value}); }
  bool visit_negative_integer(std::int64_t value) { return add({value}); }
  bool visit_positive_integer(std::uint64_t value) {
    if (value > std::numeric_limits<std::int64_t>::max()) {
      throw DataError("the number ", value, " does not fit in int64");
    }
    return add({static_cast<std::int64_t>(value)});
  }
  bool visit_float32(float value) { return add({double{value}}); }
  bool visit_float64(double value) { return add({value}); }
  bool visit_str(const char* data, std::uint32_t size) { return add_string({data, size}, true); }
  bool visit_bin(const char* data, std::uint32_t size) { return add_string({data, size}, false); }
  static bool visit_ext(const char* /*data*/, std::uint32_t /*size*/) {
    throw DataError("msgpack's extension types are not supported");
  }
  bool start_array(std::uint32_t /*size*/) { return open(); }
  bool start_map(std::uint32_t /*size*/) { return open(); }
  bool end_array() { return close(false); }
  bool end_map() { return close(true); }

  bool add(Item item) {
    builder.add(std::move(item));
    return true;
  }
  bool add_string(std::string_view contents, bool is_text) {
    builder.add_string(contents, is_text);
    return true;
  }
  bool open() {
    builder.open();
    return true;
  }
  bool close(bool is_map) {
    builder.close(is_map);
    return true;
  }

  ItemBuilder builder;
};

}  // namespace

Item parse_msgpack(Bytes record) {
  Visitor visitor;
  std::size_t end = 0;
  if (!msgpack::parse(text_of(record).data(), record.size(), end, visitor) ||
      end != record.size()) {
    throw DataError("damaged: the record is not one msgpack value");
  }
  return visitor.builder.finish();
}

}  // namespace stoker
