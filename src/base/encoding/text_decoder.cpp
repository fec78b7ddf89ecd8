#include "base/encoding/text_decoder.h"

#include <iconv.h>

#include <array>
#include <cerrno>
#include <map>

#include "base/encoding/text.h"
#include "base/encoding/unicode.h"
#include "stoker/base/error.h"

namespace stoker {
namespace {

struct ByteOrderMark {
  std::string_view bytes;
  const char* encoding;
};

// UTF-32's come first, since one of them starts as UTF-16's does.
constexpr std::array<ByteOrderMark, 5> byte_order_marks = {{{{"\xFF\xFE\0\0", 4}, "UTF-32LE"},
                                                            {{"\0\0\xFE\xFF", 4}, "UTF-32BE"},
                                                            {"\xFF\xFE", "UTF-16LE"},
                                                            {"\xFE\xFF", "UTF-16BE"},
                                                            {"\xEF\xBB\xBF", "UTF-8"}}};

/// Python's "utf_16_le" and "latin-1" are iconv's "utf16le" and "latin1".
std::string compact_name(const std::string& encoding) {
  std::string name = lower_case(encoding);
  std::erase_if(name, [](char letter) { return letter == '-' || letter == '_' || letter == ' '; });
  return name;
}

/// Null for UTF-8.
std::shared_ptr<void> open_converter(const std::string& encoding) {
  // iconv's own Shift-JIS makes a yen sign of the backslash in a path. Browsers take cp932 too.
  static const std::map<std::string, std::string> aliases = {
      {"shiftjis", "cp932"}, {"sjis", "cp932"}, {"macroman", "macintosh"}};
  const std::string name = compact_name(encoding);
  if (name == "utf8" || name == "utf8sig") {
    return nullptr;
  }
  // iconv takes no name for the locale's, and "//IGNORE" for leave to drop bytes.
  if (!name.empty() &&
      name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789") == name.npos) {
    for (const std::string& spelling :
         {aliases.contains(name) ? aliases.at(name) : name, encoding}) {
      iconv_t converter = iconv_open("UTF-8", spelling.c_str());
      if (reinterpret_cast<std::intptr_t>(converter) != -1) {
        return {converter, iconv_close};
      }
    }
  }
  throw UsageError("unknown encoding '", encoding, "'; expected a name such as 'utf-8', 'cp1252', ",
                   "'latin-1', 'shift_jis' or 'utf-16-le', or another that `iconv --list` shows");
}

}  // namespace

TextDecoder::TextDecoder(std::string_view start, const std::string& encoding)
    : encoding_(encoding.empty() ? "UTF-8" : encoding), converter_(open_converter(encoding_)) {
  for (const ByteOrderMark& mark : byte_order_marks) {
    if (start.starts_with(mark.bytes)) {
      encoding_ = mark.encoding;
      mark_size_ = mark.bytes.size();
      converter_ = open_converter(encoding_);
      return;
    }
  }
  // iconv would take this machine's byte order, and the other one decodes without an error.
  const std::string name = compact_name(encoding);
  if ((name == "utf16" || name == "utf32") && !start.empty()) {
    throw UsageError("expected a byte order mark with the encoding '", encoding, "', got none; ",
                     "name the order, as in encoding=\"", encoding, "-le\" or \"", encoding,
                     "-be\"");
  }
}

std::string TextDecoder::take(std::string_view& bytes, bool is_last_piece) {
  std::string text;
  if (!converts()) {
    text = bytes.substr(0, valid_utf8_size(bytes));
    bytes.remove_prefix(text.size());
    return text;
  }
  const auto convert = [&](char** input, std::size_t* input_left) {
    std::array<char, 1 << 16> buffer;
    for (bool is_full = true; is_full;) {
      char* output = buffer.data();
      std::size_t room = buffer.size();
      is_full = iconv(converter_.get(), input, input_left, &output, &room) == std::size_t(-1) &&
                errno == E2BIG;
      text.append(buffer.data(), output);
    }
  };
  char* input = const_cast<char*>(bytes.data());  // iconv only reads it.
  std::size_t input_left = bytes.size();
  convert(&input, &input_left);
  bytes = {input, input_left};
  if (is_last_piece) {
    convert(nullptr, nullptr);  // Some encodings hold a letter back, in case an accent follows.
  }
  return text;
}

void throw_undecodable(std::string_view encoding, std::string_view bytes) {
  throw DataError("expected ", encoding, " text, got the byte ", escaped(bytes.at(0)),
                  "; convert it to UTF-8, or name its encoding, as in encoding=\"cp1252\" or ",
                  "--encoding shift_jis");
}

std::string decode_text(std::string_view bytes, const std::string& encoding,
                        std::string_view file) {
  TextDecoder decoder = with_place(file, [&] { return TextDecoder(bytes, encoding); });
  bytes.remove_prefix(decoder.mark_size());
  std::string text = decoder.take(bytes);
  if (!bytes.empty()) {
    text += '?';  // The line that it is on counts, even if nothing else is on it.
    with_place(concat(file, ", line ", split_lines(text).size()),
               [&] { throw_undecodable(decoder.encoding(), bytes); });
  }
  return text;
}

std::string decode_start(std::string_view bytes, const std::string& encoding) {
  TextDecoder decoder(bytes, encoding);
  std::string_view rest = bytes.substr(decoder.mark_size());
  const std::string text = decoder.converts() ? decoder.take(rest) : std::string(rest);
  return text.empty() ? std::string(rest) : text;
}

}  // namespace stoker
