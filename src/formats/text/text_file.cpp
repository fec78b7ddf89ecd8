#include "formats/text/text_file.h"

#include <algorithm>

#include "base/encoding/text.h"
#include "base/encoding/text_decoder.h"
#include "base/threads/host.h"
#include "formats/archives/gzip.h"
#include "formats/size_limits.h"
#include "io/nameless_file.h"

namespace stoker {
namespace {

constexpr std::uint64_t text_piece_size = std::uint64_t{1} << 20;

}  // namespace

std::string read_text_start(const fs::path& path, unsigned count, const std::string& encoding) {
  const std::string start = read_inflated_start(path, count);
  return with_place(path.string(), [&] { return decode_start(start, encoding); });
}

std::string read_text_file(const fs::path& path, const std::string& encoding) {
  const std::unique_ptr<File> file = open_inflated(path);
  with_place(path.string(), [&] { check_value_size("the file has", file->size()); });
  return decode_text(read_piece(*file, 0, file->size()), encoding, path.string());
}

std::vector<std::string> read_names(const fs::path& path, const std::string& encoding) {
  const std::string text = read_text_file(path, encoding);
  std::vector<std::string> names;
  for (const std::string_view line : split_lines(text)) {
    if (!trim(line).empty()) {
      names.emplace_back(trim(line));
    }
  }
  return names;
}

std::unique_ptr<File> open_text(const fs::path& path, const std::string& encoding) {
  std::unique_ptr<File> file = open_inflated(path);
  const std::uint64_t size = file->size();
  TextDecoder decoder(read_piece(*file, 0, std::min<std::uint64_t>(size, 4)), encoding);
  if (!decoder.converts()) {
    return file;
  }
  std::unique_ptr<File> copy = create_nameless_file();
  for (std::uint64_t at = decoder.mark_size(); at < size;) {
    check_interrupt();
    const std::string piece = read_piece(*file, at, std::min(text_piece_size, size - at));
    std::string_view rest = piece;
    copy->write(bytes_of(decoder.take(rest, at + piece.size() == size)));
    // A character that the piece's end has cut starts the next piece.
    if (rest.size() == piece.size()) {
      with_place(concat(path.string(), ", line ", find_line_starts(*copy).size()),
                 [&] { throw_undecodable(decoder.encoding(), rest); });
    }
    at += piece.size() - rest.size();
  }
  return copy;
}

std::string read_piece(const File& file, std::uint64_t offset, std::uint64_t size) {
  std::string piece(size, '\0');
  file.read_at(offset, memory_of(piece.data(), piece.size()));
  return piece;
}

std::vector<std::uint64_t> find_line_starts(const File& file) {
  std::vector<std::uint64_t> starts = {0};
  const std::uint64_t size = file.size();
  const auto check_length = [&](std::uint64_t end) {
    if (end - starts.back() > max_value_bytes) {
      check_value_size(concat("line ", starts.size(), " has at least"), end - starts.back());
    }
  };
  char previous = 0;
  for (std::uint64_t at = 0; at < size;) {
    check_interrupt();
    for (const char letter : read_piece(file, at, std::min(text_piece_size, size - at))) {
      ++at;
      if (letter == '\n' && previous == '\r') {
        starts.back() = at;
      } else if (letter == '\n' || letter == '\r') {
        check_length(at);
        starts.push_back(at);
      }
      previous = letter;
    }
    check_length(at);
  }
  return starts;
}

}  // namespace stoker
