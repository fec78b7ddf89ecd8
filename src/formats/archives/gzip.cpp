#include "formats/archives/gzip.h"

#include <zlib.h>

#include <algorithm>
#include <array>
#include <vector>

#include "base/threads/host.h"
#include "io/nameless_file.h"
#include "stoker/base/error.h"

namespace stoker {
namespace {

bool is_gzip_at(const File& file, std::uint64_t offset) {
  std::array<std::uint8_t, 2> magic{};
  if (offset + magic.size() <= file.size()) {
    file.read_at(offset, magic);
  }
  return text_of(magic) == "\x1F\x8B";
}

/// As the gzip program does, it joins the members of a file and ignores what follows the last.
class GzipReader {
 public:
  GzipReader(const File& file, Compression compression)
      : file_(file), size_(file.size()), is_zlib_(compression == Compression::zlib) {
    constexpr int gzip_wrapper = 16;
    if (inflateInit2(&stream_, MAX_WBITS + (is_zlib_ ? 0 : gzip_wrapper)) != Z_OK) {
      throw std::bad_alloc();
    }
  }
  GzipReader(const GzipReader&) = delete;
  GzipReader& operator=(const GzipReader&) = delete;
  ~GzipReader() { inflateEnd(&stream_); }

  /// The part of `buffer` that was filled, which is empty at the end.
  Bytes read(std::span<std::uint8_t> buffer) {
    stream_.next_out = buffer.data();
    stream_.avail_out = buffer.size();
    while (stream_.avail_out > 0 && !has_ended_) {
      if (stream_.avail_in == 0) {
        fetch(std::max<std::size_t>(buffer.size(), 4096));
      }
      const int code = inflate(&stream_, Z_NO_FLUSH);
      if (code == Z_STREAM_END) {
        const std::uint64_t end = offset_ - stream_.avail_in;
        has_ended_ = is_zlib_ ? end == size_ : !is_gzip_at(file_, end);
        inflateReset(&stream_);
      } else if (code == Z_BUF_ERROR && stream_.avail_out < buffer.size()) {
        break;  // The start of a truncated file still tells its format.
      } else if (code != Z_OK) {
        throw DataError(file_.path().string(), is_zlib_ ? ": damaged zlib: " : ": damaged gzip: ",
                        code == Z_BUF_ERROR ? "the file is truncated" : zError(code));
      }
    }
    return buffer.first(buffer.size() - stream_.avail_out);
  }

 private:
  void fetch(std::uint64_t count) {
    check_interrupt();
    input_.resize(std::min(count, size_ - offset_));
    file_.read_at(offset_, input_);
    offset_ += input_.size();
    stream_.next_in = input_.data();
    stream_.avail_in = input_.size();
  }

  const File& file_;
  std::uint64_t size_;
  bool is_zlib_;
  std::uint64_t offset_ = 0;
  std::vector<std::uint8_t> input_;
  z_stream stream_{};
  bool has_ended_ = false;
};

}  // namespace

std::string read_inflated_start(const fs::path& path, unsigned count, Compression compression) {
  std::string start = read_start(path, count);
  if (compression == Compression::zlib ||
      (compression == Compression::detect && start.starts_with("\x1F\x8B"))) {
    start.resize(count);
    start.resize(GzipReader(File(path), compression).read(memory_of(start.data(), count)).size());
  }
  return start;
}

std::unique_ptr<File> open_inflated(const fs::path& path, Compression compression) {
  auto file = std::make_unique<File>(path);
  if (compression == Compression::none ||
      (compression == Compression::detect && !is_gzip_at(*file, 0))) {
    return file;
  }
  std::unique_ptr<File> copy = create_nameless_file();
  GzipReader inflater(*file, compression);
  std::vector<std::uint8_t> buffer(std::size_t{1} << 20);
  for (Bytes piece = inflater.read(buffer); !piece.empty(); piece = inflater.read(buffer)) {
    check_interrupt();
    copy->write(piece);
  }
  return copy;
}

}  // namespace stoker
