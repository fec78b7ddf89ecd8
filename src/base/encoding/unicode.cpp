#include "base/encoding/unicode.h"

#include <utf8proc.h>

#include <array>
#include <cstdlib>
#include <memory>

#include "base/encoding/bytes.h"
#include "stoker/base/error.h"

namespace stoker {
namespace {

std::string normalized(std::string_view text, utf8proc_option_t form) {
  std::uint8_t* result = nullptr;
  const utf8proc_ssize_t size =
      utf8proc_map(bytes_of(text).data(), std::ssize(text), &result, form);
  if (size < 0) {
    throw DataError("cannot normalize text: ", utf8proc_errmsg(size));
  }
  const std::unique_ptr<void, void (*)(void*)> owner(result, std::free);
  return {result, result + size};
}

}  // namespace

std::size_t valid_utf8_size(std::string_view bytes) {
  Bytes rest = bytes_of(bytes);
  for (utf8proc_int32_t code = 0; !rest.empty();) {
    // Most text is ASCII, for which a call costs many times as much as these tests.
    if (rest.size() >= 8 && (load<std::uint64_t>(rest.data()) & 0x8080808080808080) == 0) {
      rest = rest.subspan(8);
      continue;
    }
    const utf8proc_ssize_t size =
        rest[0] < 0x80 ? 1 : utf8proc_iterate(rest.data(), std::ssize(rest), &code);
    if (size < 0) {
      break;
    }
    rest = rest.subspan(size);
  }
  return bytes.size() - rest.size();
}

std::string utf8_of(std::span<const std::uint32_t> code_points) {
  std::string text;
  std::array<std::uint8_t, 4> bytes{};
  for (const std::uint32_t code : code_points) {
    const auto character = static_cast<utf8proc_int32_t>(code);
    if (!utf8proc_codepoint_valid(character)) {
      throw DataError("expected Unicode characters in a string, got the number ", code);
    }
    text.append(bytes.data(), bytes.data() + utf8proc_encode_char(character, bytes.data()));
  }
  return text;
}

std::string to_nfc(std::string_view text) { return normalized(text, UTF8PROC_COMPOSE); }

std::string to_nfd(std::string_view text) { return normalized(text, UTF8PROC_DECOMPOSE); }

std::string fold_spelling(std::string_view text) {
  // NOLINTNEXTLINE(*EnumCastOutOfRange): they are flags.
  return normalized(text, static_cast<utf8proc_option_t>(UTF8PROC_COMPOSE | UTF8PROC_COMPAT |
                                                         UTF8PROC_CASEFOLD | UTF8PROC_IGNORE));
}

}  // namespace stoker
