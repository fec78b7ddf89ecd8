#include "image/codecs/png_orientation.h"

#include <zlib.h>

#include <charconv>
#include <string>

#include "image/codecs/png_chunks.h"

namespace stoker::image {
namespace {

using namespace std::string_view_literals;

/// As much as Pillow inflates.
constexpr std::size_t max_png_text_size = 1 << 20;

std::string inflated_text(std::string_view stream) {
  std::string text(max_png_text_size, '\0');
  uLongf size = text.size();
  const int result = uncompress(reinterpret_cast<Bytef*>(text.data()), &size,
                                bytes_of(stream).data(), stream.size());
  text.resize(result == Z_OK ? size : 0);
  return text;
}

/// What follows the first `count` of the delimiter, or nothing.
std::string_view text_after(std::string_view text, char delimiter, int count) {
  for (; count > 0; --count) {
    const std::size_t found = text.find(delimiter);
    text.remove_prefix(found == std::string_view::npos ? text.size() : found + 1);
  }
  return text;
}

/// `keyword` ends with its zero byte.
bool is_text_chunk(const PngChunk& chunk, std::string_view keyword) {
  return text_of(chunk.data()).starts_with(keyword) &&
         (chunk.type() == "tEXt" || chunk.type() == "zTXt" || chunk.type() == "iTXt");
}

std::string text_in(const PngChunk& chunk) {
  const std::string_view rest = text_after(text_of(chunk.data()), '\0', 1);
  if (chunk.type() == "tEXt" || rest.size() < 2) {
    return std::string(rest);
  }
  if (chunk.type() == "zTXt") {
    return inflated_text(rest.substr(1));
  }
  // A flag and a method of compression come first, and then a language and a translated keyword.
  const std::string_view text = text_after(rest.substr(2), '\0', 2);
  return rest[0] == 0 ? std::string(text) : inflated_text(text);
}

/// ImageMagick keeps EXIF data as three lines of heading, and then lines of hexadecimal digits.
std::string raw_profile_in(const PngChunk& chunk) {
  std::string digits(text_after(text_in(chunk), '\n', 3));
  std::erase(digits, '\n');
  std::string profile;
  for (std::size_t at = 0; at + 1 < digits.size(); at += 2) {
    std::uint8_t byte = 0;
    std::from_chars(&digits[at], &digits[at] + 2, byte, 16);
    profile.push_back(static_cast<char>(byte));
  }
  return profile;
}

}  // namespace

Orientation png_orientation(Bytes file) {
  Bytes exif;
  std::optional<PngChunk> profile;
  std::optional<PngChunk> xmp;
  PngChunks chunks(file);
  while (const std::optional<PngChunk> chunk = chunks.next()) {
    if (chunk->type() == "eXIf" && exif.empty()) {
      exif = chunk->data();
    } else if (is_text_chunk(*chunk, "Raw profile type exif\0"sv)) {
      profile = chunk;
    } else if (is_text_chunk(*chunk, "XML:com.adobe.xmp\0"sv)) {
      xmp = chunk;
    }
  }
  const std::string raw_exif = profile ? raw_profile_in(*profile) : std::string();
  const std::string packet = xmp ? text_in(*xmp) : std::string();
  return Orientation::from_metadata(exif.empty() ? bytes_of(raw_exif) : exif, bytes_of(packet));
}

}  // namespace stoker::image
