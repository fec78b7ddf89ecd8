// Each member is a header block and its contents, padded to whole blocks. A long name comes before
// its member, as the contents of a special one. Blocks of zeros end the archive.
#include "formats/archives/tar.h"

#include <charconv>
#include <optional>

#include "base/encoding/text.h"
#include "base/lists.h"
#include "formats/size_limits.h"

namespace stoker {
namespace {

using namespace std::string_view_literals;

constexpr std::uint64_t max_extended_header_bytes = 1 << 20;

std::string_view up_to_zero(std::string_view text) { return text.substr(0, text.find('\0')); }

/// Octal digits, or if the first bit is set, big-endian binary.
std::optional<std::uint64_t> parse_number(std::string_view field) {
  std::uint64_t value = 0;
  if (field.starts_with("\x80\0\0\0"sv)) {
    for (const std::uint8_t byte : bytes_of(field.substr(4))) {
      value = (value << 8) | byte;
    }
    return value;
  }
  const std::string_view digits = trim(up_to_zero(field));
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), value, 8);
  return digits.empty() || (error == std::errc() && end == digits.end()) ? std::optional(value)
                                                                         : std::nullopt;
}

class Header {
 public:
  explicit Header(Bytes block) : block_(text_of(block)) {}

  bool is_blank() const { return block_.find_first_not_of('\0') == std::string::npos; }
  bool has_magic() const { return block_.substr(257, 5) == "ustar"; }
  char type() const { return block_[156]; }
  std::optional<std::uint64_t> size() const { return parse_number(block_.substr(124, 12)); }

  /// The checksum counts its own field as spaces.
  bool is_sound() const {
    const auto sum = [](std::string_view text) {
      return sum_of(bytes_of(text), [](std::uint64_t byte) { return byte; });
    };
    const std::string_view stored = block_.substr(148, 8);
    return parse_number(stored) == sum(block_) - sum(stored) + stored.size() * ' ' && size();
  }

  /// GNU headers, whose magic ends in a space, keep other things in the place of the prefix.
  std::string name() const {
    const std::string prefix(block_.substr(257, 6) == "ustar\0"sv
                                 ? up_to_zero(block_.substr(345, 155))
                                 : std::string_view());
    return (prefix.empty() ? "" : prefix + "/").append(up_to_zero(block_.substr(0, 100)));
  }

 private:
  std::string_view block_;
};

/// What special members say about the next one.
struct Overrides {
  std::optional<std::string> name;
  std::optional<std::uint64_t> size;
  bool is_sparse = false;
};

/// Lines of the form "LENGTH KEY=VALUE", whose length counts the whole line.
void parse_pax(std::string_view text, Overrides& overrides) {
  while (!text.empty()) {
    const std::size_t space = text.find(' ');
    const std::size_t equals = text.find('=');
    const std::uint64_t length = parse_integer(text.substr(0, space)).value_or(0);
    if (length > text.size() || equals >= length || equals + 1 == length || space > equals) {
      throw DataError("damaged tar: a pax header is invalid");
    }
    const std::string_view key = text.substr(space + 1, equals - space - 1);
    const std::string_view value = text.substr(equals + 1, length - equals - 2);
    if (key == "path") {
      overrides.name = value;
    } else if (key == "size") {
      overrides.size = parse_integer(value).value_or(-1);
    }
    overrides.is_sparse = overrides.is_sparse || key.starts_with("GNU.sparse.");
    text.remove_prefix(length);
  }
}

void read_extension(char type, Window& window, const Extent& contents, Overrides& overrides) {
  check_count(contents.size, max_extended_header_bytes, "bytes in a tar header");
  const std::string_view text = text_of(window.at(contents.offset, contents.size));
  if (type == 'L') {
    overrides.name = up_to_zero(text);
  } else if (type == 'x') {
    parse_pax(text, overrides);
  }
}

}  // namespace

bool is_tar(Bytes start) {
  if (start.size() < tar_block_size) {
    return false;
  }
  const Header header(start.first(tar_block_size));
  return header.is_sound() || (header.has_magic() && header.size());
}

void list_tar(const DataFiles& files, std::size_t file, const VisitMember& visit) {
  Window window(files, file);
  Overrides overrides;
  bool has_ended = false;
  // Going on after the zeros reads archives that were joined with `cat`.
  for (std::uint64_t offset = 0; !has_ended || offset + tar_block_size <= files.size(file);) {
    const Header header(window.at(offset, tar_block_size));
    offset += tar_block_size;
    has_ended = header.is_blank();
    if (has_ended) {
      continue;
    }
    if (!header.is_sound()) {
      throw DataError("damaged tar: there is no valid header at byte ", offset - tar_block_size);
    }
    const char type = header.type();
    const std::string name = overrides.name.value_or(header.name());
    const Extent contents{file, offset, overrides.size.value_or(header.size().value_or(0))};
    with_place(name, [&] { files.check(contents); });
    offset += (contents.size + tar_block_size - 1) / tar_block_size * tar_block_size;
    if ("LKxg"sv.find(type) != std::string::npos) {
      read_extension(type, window, contents, overrides);
      continue;
    }
    if (type == '1' || type == '2' || type == 'S' || overrides.is_sparse) {
      throw DataError(name, ": links and sparse files in a tar are not supported; make it with ",
                      "--dereference and --hard-dereference, and without --sparse");
    }
    if ((type == '0' || type == '\0' || type == '7') && !name.ends_with('/')) {
      visit(name, contents);
    }
    overrides = {};
  }
}

}  // namespace stoker
