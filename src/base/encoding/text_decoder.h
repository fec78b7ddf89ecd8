#pragma once

// Text is in the encoding that its byte order mark shows, or else in the one that the user names,
// or else in UTF-8. Nothing is guessed. An `encoding` below is that name, or is empty.

#include <memory>
#include <string>
#include <string_view>

namespace stoker {

/// Turns one text into UTF-8, piece by piece.
class TextDecoder {
 public:
  /// `start` is the text's first four bytes or more. Throws UsageError for an unknown encoding.
  TextDecoder(std::string_view start, const std::string& encoding);

  /// As errors spell it.
  const std::string& encoding() const { return encoding_; }
  /// False for UTF-8, which is only checked.
  bool converts() const { return converter_ != nullptr; }
  /// The size of the byte order mark, which the caller passes over.
  std::size_t mark_size() const { return mark_size_; }

  /// Decodes and removes the front of `bytes`, up to a character that is invalid or cut short.
  std::string take(std::string_view& bytes, bool is_last_piece = true);

 private:
  std::string encoding_;
  std::size_t mark_size_ = 0;
  std::shared_ptr<void> converter_;
};

/// Throws the DataError for bytes that start with no character. The caller adds the place.
[[noreturn]] void throw_undecodable(std::string_view encoding, std::string_view bytes);

/// The whole text of `file`, without its mark. The error for invalid bytes names their line.
std::string decode_text(std::string_view bytes, const std::string& encoding, std::string_view file);

/// For a look at a file's first bytes, which need not be text: what is invalid is no error. UTF-8
/// stays as it is, and other text ends there.
std::string decode_start(std::string_view bytes, const std::string& encoding = {});

}  // namespace stoker
