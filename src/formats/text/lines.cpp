// Text with a sample on each line. Only the lines' offsets are kept in memory.
#include <algorithm>

#include "base/encoding/text.h"
#include "base/threads/host.h"
#include "formats/archives/gzip.h"
#include "formats/files/file_marks.h"
#include "formats/readers.h"
#include "formats/size_limits.h"
#include "io/nameless_file.h"

namespace stoker {
namespace {

constexpr std::uint64_t scanned_piece_size = std::uint64_t{1} << 20;

std::string read_piece(const File& file, std::uint64_t offset, std::uint64_t size) {
  std::string piece(size, '\0');
  file.read_at(offset, memory_of(piece.data(), piece.size()));
  return piece;
}

/// The byte order mark that UTF-16 text has or ought to have. Empty for other text.
std::string_view utf16_mark(std::string_view start) {
  if (start.starts_with("\xFF\xFE") || (start.size() >= 2 && start[0] != 0 && start[1] == 0)) {
    return "\xFF\xFE";
  }
  const bool is_big_endian =
      start.starts_with("\xFE\xFF") || (start.size() >= 2 && start[0] == 0 && start[1] != 0);
  return is_big_endian ? "\xFE\xFF" : "";
}

/// Line ends can only be found byte by byte in UTF-8, so UTF-16 is converted into a nameless file.
std::unique_ptr<File> without_utf16(std::unique_ptr<File> file) {
  const std::uint64_t size = file->size();
  const std::string mark(utf16_mark(read_piece(*file, 0, std::min<std::uint64_t>(size, 2))));
  if (mark.empty()) {
    return file;
  }
  std::unique_ptr<File> copy = create_nameless_file();
  for (std::uint64_t at = 0; at < size;) {
    check_interrupt();
    std::string piece = read_piece(*file, at, std::min(scanned_piece_size, size - at));
    const bool splits_pair = at + piece.size() < size &&
                             (piece[piece.size() - (mark[0] == '\xFF' ? 1 : 2)] & 0xFC) == 0xD8;
    piece.resize(piece.size() - (splits_pair ? 2 : 0));
    const std::string text = to_utf8(mark + piece);
    // What is not valid comes back as Windows-1252, which shows in the mark.
    if (text.starts_with(mark[0] == '\xFF' ? "\xC3\xBF\xC3\xBE" : "\xC3\xBE\xC3\xBF")) {
      throw DataError("damaged UTF-16 text after byte ", at);
    }
    copy->write(bytes_of(text));
    at += piece.size();
  }
  return copy;
}

/// Where each line starts, and then the end of the file.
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
    for (const char letter : read_piece(file, at, std::min(scanned_piece_size, size - at))) {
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
  if (starts.back() != size) {
    starts.push_back(size);
  }
  return starts;
}

class LineSource final : public Source {
 public:
  LineSource(fs::path path, std::string field)
      : path_(std::move(path)),
        field_(std::move(field)),
        file_(without_utf16(open_inflated(path_))),
        starts_(find_line_starts(*file_)) {}

  std::int64_t size() const override { return std::ssize(starts_) - 1; }

  Sample read(std::int64_t index, Context& /*context*/) const override {
    std::string line = read_piece(*file_, starts_[index], starts_.at(index + 1) - starts_[index]);
    line.resize(line.find_last_not_of("\r\n") + 1);
    if (line.find('\0') != std::string::npos) {
      throw DataError("the line holds a zero byte, so it is not text");
    }
    const bool is_ascii = std::ranges::all_of(bytes_of(line), [](int byte) { return byte < 0x80; });
    return {{field_, is_ascii ? std::move(line) : to_utf8(line), Kind::text}};
  }

  std::string place(std::int64_t index) const override {
    return concat(path_.string(), ", line ", index + 1);
  }

  std::string fingerprint() const override {
    Hasher hasher;
    hasher.add(field_);
    mark_contents(hasher, *file_);
    return hasher.hex();
  }

  std::string stamp() const override {
    Hasher hasher;
    hasher.add(fingerprint());
    mark_status(hasher, path_);
    return hasher.hex();
  }

 private:
  fs::path path_;
  std::string field_;
  std::unique_ptr<File> file_;
  std::vector<std::uint64_t> starts_;
};

}  // namespace

bool looks_like_text(std::string_view start) {
  // Terminal logs have escapes, and old files a form feed or a closing Ctrl-Z.
  const auto is_binary = [](std::uint8_t byte) {
    return byte < 0x20 && (byte < '\b' || byte > '\r') && byte != 0x1A && byte != 0x1B;
  };
  const std::string text = to_utf8(start.substr(0, 1024));
  return std::ranges::count_if(bytes_of(text), is_binary) <= std::ssize(text) / 100 + 1;
}

OpenedSource read_lines(const fs::path& path, const OpenOptions& options) {
  refuse_other_options(options, "lines of text", {"format", "fields"});
  return with_place(path.string(), [&] {
    return std::make_shared<LineSource>(path, only_field_name(options, "text"));
  });
}

}  // namespace stoker
