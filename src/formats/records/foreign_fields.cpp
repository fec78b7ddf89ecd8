#include "formats/records/foreign_fields.h"

#include <algorithm>

#include "base/encoding/json.h"
#include "base/encoding/unicode.h"
#include "image/codecs/decoder.h"
#include "stoker/image/codec.h"

namespace stoker {

bool starts_as_text(std::string_view bytes) {
  const std::string_view start = bytes.substr(0, sniffed_bytes);
  const std::size_t cut_character = start.size() < bytes.size() ? 3 : 0;
  return valid_utf8_size(start) + cut_character >= start.size() &&
         std::ranges::none_of(bytes_of(start), [](std::uint8_t byte) {
           return byte < '\t' || (byte > '\r' && byte < ' ');
         });
}

bool starts_as_image(std::string_view bytes) {
  return !image::format_of(bytes_of(bytes.substr(0, sniffed_bytes))).empty();
}

Field image_field(const std::string& name, std::string_view file) {
  if (Field(name, Array()).kind == Kind::mask) {
    return {name, image::mask_from_bytes(file), Kind::mask};
  }
  return {name, image::from_bytes(file), Kind::image};
}

Field array_field(const std::string& name, Array array) {
  const std::size_t rank = array.shape().rank();
  Field field(name, std::move(array));
  if (rank < 2) {
    field.kind = Kind::array;
  }
  return field;
}

Field strings_field(const std::string& name, std::vector<std::string> strings, bool is_text) {
  if (!is_text) {
    return {name, std::move(strings), Kind::bytes};
  }
  if (!std::ranges::all_of(strings, is_utf8)) {
    throw DataError("field '", name, "' is a list of texts, and one is not UTF-8");
  }
  return {name, to_text(strings), Kind::text};
}

}  // namespace stoker
