#include "formats/text/text_file.h"

#include <algorithm>

#include "base/encoding/text.h"
#include "base/encoding/text_decoder.h"
#include "base/encoding/unicode.h"
#include "base/threads/host.h"
#include "formats/archives/compression.h"
#include "formats/size_limits.h"
#include "io/nameless_file.h"

namespace stoker {
namespace {

constexpr std::uint64_t text_piece_size = std::uint64_t{1} << 20;

/// In steps, since a file with only one kind of line end would be searched to its end for the
/// other.
std::size_t find_line_end(std::string_view text, std::size_t start) {
  constexpr std::size_t step = 512;
  for (; start < text.size(); start += step) {
    const std::string_view part = text.substr(start, step);
    const std::size_t feed = part.find('\n');
    if (const std::size_t end = std::min(feed, part.substr(0, feed).find('\r')); end != part.npos) {
      return start + end;
    }
  }
  return text.size();
}

}  // namespace

std::string extension_of_text(const fs::path& path) {
  const fs::path name = lower_case(path.filename().string());
  const fs::path last = name.extension();
  return last == ".gz" || last == ".zst" || last == ".zstd" ? name.stem().extension() : last;
}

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
      copy->write(bytes_of("?"));  // The line that it is on counts, even if nothing else is on it.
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

void for_each_line(const File& file, const std::function<bool(const TextLine&)>& visit) {
  const std::uint64_t size = file.size();
  std::string held;
  std::uint64_t offset = 0;
  std::int64_t number = 0;
  // Pieces grow, so that a look at the first lines reads little.
  for (std::uint64_t piece = 1 << 16; offset < size; piece = std::min(2 * piece, text_piece_size)) {
    check_interrupt();
    check_value_size(concat("line ", number + 1, " has at least"), held.size());
    const std::size_t searched = held.empty() ? 0 : held.size() - 1;
    held += read_piece(file, offset + held.size(), std::min(piece, size - offset - held.size()));
    const bool is_last = offset + held.size() == size;
    std::size_t start = 0;
    // A CR at the piece's end may be half of a CRLF.
    for (std::size_t end = find_line_end(held, searched);
         is_last ? start < held.size() : end + 1 < held.size(); end = find_line_end(held, start)) {
      const std::string_view text =
          without_utf8_mark(std::string_view(held).substr(start, end - start));
      if (!visit({text, offset + end - text.size(), ++number})) {
        return;
      }
      start = std::min(end + (held.compare(end, 2, "\r\n") == 0 ? 2 : 1), held.size());
    }
    held.erase(0, start);
    offset += start;
  }
}

void check_text_line(std::string_view line) {
  if (const std::size_t valid = std::min(valid_utf8_size(line), line.find('\0'));
      valid < line.size()) {
    throw_undecodable("UTF-8", line.substr(valid));
  }
}

std::vector<std::uint64_t> find_line_starts(const File& file) {
  std::vector<std::uint64_t> starts;
  for_each_line(file, [&](const TextLine& line) {
    starts.push_back(line.offset);
    return true;
  });
  return starts;
}

}  // namespace stoker
