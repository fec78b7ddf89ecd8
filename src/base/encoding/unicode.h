#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

namespace stoker {

/// How many bytes at the start are whole, valid UTF-8 characters.
std::size_t valid_utf8_size(std::string_view bytes);
inline bool is_utf8(std::string_view bytes) { return valid_utf8_size(bytes) == bytes.size(); }

/// Throws DataError for a number that is no character.
std::string utf8_of(std::span<const std::uint32_t> code_points);

/// Unicode can write "é" as one character (NFC), or as "e" and an accent (NFD), which macOS
/// prefers. The two look alike, yet name different files. Both functions take UTF-8.
std::string to_nfc(std::string_view text);
std::string to_nfd(std::string_view text);

/// The same for texts that differ only in case, or as full-width letters do from plain ones.
std::string fold_spelling(std::string_view text);

}  // namespace stoker
