#include "formats/coco/json_scanner.h"

#include <algorithm>

#include "base/encoding/text.h"
#include "base/encoding/text_decoder.h"
#include "base/encoding/unicode.h"
#include "base/threads/host.h"
#include "formats/size_limits.h"
#include "formats/text/text_file.h"

namespace stoker {
namespace {

/// For what is taken whole, which a parser then makes many times larger.
constexpr std::size_t max_text_size = std::size_t{64} << 20;

bool is_blank(char letter) {
  return letter == ' ' || letter == '\n' || letter == '\r' || letter == '\t';
}

bool ends_value(char letter) {
  return letter == ',' || letter == ':' || letter == ']' || letter == '}' || is_blank(letter);
}

}  // namespace

JsonScanner::JsonScanner(const File& file) : file_(file), file_size_(file.size()) {
  if (refill() && buffer_.starts_with(utf8_mark)) {
    at_ = utf8_mark.size();
  }
}

bool JsonScanner::refill() {
  constexpr std::uint64_t buffer_size = std::uint64_t{1} << 18;
  check_interrupt();
  buffer_offset_ += buffer_.size();
  buffer_.resize(std::min(buffer_size, file_size_ - buffer_offset_));
  file_.read_at(buffer_offset_, memory_of(buffer_.data(), buffer_.size()));
  const std::size_t valid = valid_utf8_size(buffer_);
  if (valid == 0 && !buffer_.empty()) {
    const std::vector<std::uint64_t> starts = find_line_starts(file_);
    with_place(concat("line ", std::ranges::upper_bound(starts, buffer_offset_) - starts.begin()),
               [&] { throw_undecodable("UTF-8", buffer_); });
  }
  buffer_.resize(valid);  // The next piece starts with what is cut short or invalid.
  at_ = 0;
  return !buffer_.empty();
}

void JsonScanner::fail(std::string_view cause) {
  throw DataError("invalid JSON at byte ", offset(), ": ",
                  offset() == file_size_
                      ? "the file is truncated"
                      : concat(cause, ", at '", printable(buffer_.substr(at_, 12)), "'"));
}

char JsonScanner::peek() {
  while (is_blank(current())) {
    ++at_;
  }
  return current();
}

bool JsonScanner::accept(char letter) {
  const bool is_there = peek() == letter;
  at_ += is_there ? 1 : 0;
  return is_there;
}

void JsonScanner::expect(char letter) {
  if (!accept(letter)) {
    fail(concat("expected '", letter, "'"));
  }
}

void JsonScanner::for_each_member(const std::function<void(const std::string& key)>& visit) {
  expect('{');
  if (accept('}')) {
    return;
  }
  do {
    if (peek() != '"') {
      fail("expected a key");
    }
    const std::string key = take();
    expect(':');
    visit(key.substr(1, key.size() - 2));
  } while (accept(','));
  expect('}');
}

void JsonScanner::for_each_element(const std::function<void()>& visit) {
  expect('[');
  if (accept(']')) {
    return;
  }
  do {
    peek();
    visit();
  } while (accept(','));
  expect(']');
}

std::string JsonScanner::take() {
  std::string text;
  pass_value(&text);
  return text;
}

void JsonScanner::pass_value(std::string* text) {
  if (ends_value(peek())) {
    fail("expected a value");
  }
  std::size_t depth = 0;
  bool is_in_string = false;
  bool is_escaped = false;
  for (char letter = current(); depth > 0 || is_in_string || !ends_value(letter);
       ++at_, letter = current()) {
    if (letter == '\0') {
      fail("found a zero byte");
    }
    if (is_in_string) {
      is_in_string = is_escaped || letter != '"';
      is_escaped = !is_escaped && letter == '\\';
    } else if (letter == '"') {
      is_in_string = true;
    } else if (letter == ']' || letter == '}') {
      --depth;
    } else if ((letter == '[' || letter == '{') && ++depth > max_nesting_depth) {
      fail(concat("brackets are nested more than ", max_nesting_depth, " deep"));
    }
    if (text != nullptr && (*text += letter).size() > max_text_size) {
      fail(concat("one entry has more than ", max_text_size >> 20, " MiB"));
    }
  }
}

}  // namespace stoker
