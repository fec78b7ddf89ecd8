#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

#include "io/file.h"

namespace stoker {

/// Walks the outline of a JSON file of any size, through a small buffer. It follows brackets and
/// strings only, which is many times quicker than parsing; a value's own syntax is checked when
/// its text is given to a parser. Errors are DataErrors that name the byte.
class JsonScanner {
 public:
  explicit JsonScanner(const File& file);

  /// The first letter of the next value, or 0 at the end of the file.
  char peek();
  /// How far it has read.
  std::uint64_t offset() const { return buffer_offset_ + at_; }

  /// These go through the object or array that comes next. `visit` must consume one value.
  void for_each_member(const std::function<void(const std::string& key)>& visit);
  void for_each_element(const std::function<void()>& visit);

  /// The text of the next value.
  std::string take();
  void skip() { pass_value(nullptr); }

 private:
  /// The next byte, or 0 at the end.
  char current() { return at_ < buffer_.size() || refill() ? buffer_[at_] : '\0'; }
  bool refill();
  bool accept(char letter);
  void expect(char letter);
  void pass_value(std::string* text);
  [[noreturn]] void fail(std::string_view cause);

  const File& file_;
  std::uint64_t file_size_;
  std::string buffer_;
  std::uint64_t buffer_offset_ = 0;
  std::size_t at_ = 0;
};

}  // namespace stoker
