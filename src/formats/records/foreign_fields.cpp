#include "formats/records/foreign_fields.h"

#include <algorithm>
#include <bit>

#include "base/encoding/json.h"
#include "image/codecs/decoder.h"
#include "stoker/image/codec.h"

namespace stoker {
namespace {

/// The number of bytes in the first character, or 0 if it is not valid UTF-8.
std::size_t character_size(std::string_view text) {
  const std::uint8_t lead = text[0];
  const std::size_t size = std::countl_one(lead);
  if (size == 0) {
    return 1;
  }
  if (size == 1 || size > 4 || size > text.size()) {
    return 0;
  }
  std::uint32_t code = lead & (0x7F >> size);
  for (const std::uint8_t byte : bytes_of(text.substr(1, size - 1))) {
    if ((byte & 0xC0) != 0x80) {
      return 0;
    }
    code = (code << 6) | (byte & 0x3F);
  }
  constexpr std::array<std::uint32_t, 3> least = {0x80, 0x800, 0x10000};
  const bool is_surrogate = code >= 0xD800 && code <= 0xDFFF;
  return code >= least[size - 2] && code <= 0x10FFFF && !is_surrogate ? size : 0;
}

std::size_t valid_size(std::string_view text) {
  std::size_t at = 0;
  for (std::size_t size = 1; at < text.size() && size > 0; at += size) {
    size = character_size(text.substr(at));
  }
  return at;
}

}  // namespace

bool is_utf8(std::string_view text) { return valid_size(text) == text.size(); }

bool starts_as_text(std::string_view bytes) {
  const std::string_view start = bytes.substr(0, sniffed_bytes);
  const std::size_t cut_character = start.size() < bytes.size() ? 3 : 0;
  return valid_size(start) + cut_character >= start.size() &&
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
