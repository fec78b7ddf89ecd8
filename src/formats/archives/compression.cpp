#include "formats/archives/compression.h"

#include <zlib.h>
#include <zstd.h>

#include <algorithm>
#include <array>
#include <vector>

#include "base/threads/host.h"
#include "formats/files/survey.h"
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

class Inflater {
 public:
  explicit Inflater(const File& file) : file_(file), size_(file.size()) {}
  Inflater(const Inflater&) = delete;
  Inflater& operator=(const Inflater&) = delete;
  virtual ~Inflater() = default;

  /// The part of `buffer` that was filled, which is empty at the end. A truncated file first gives
  /// what it has, since its start still tells its format.
  virtual Bytes read(std::span<std::uint8_t> buffer) = 0;

 protected:
  /// The file's next bytes, enough to make progress with a buffer of `count`.
  std::span<std::uint8_t> fetch(std::uint64_t count) {
    check_interrupt();
    input_.resize(std::min(std::max<std::uint64_t>(count, 4096), size_ - offset_));
    file_.read_at(offset_, input_);
    offset_ += input_.size();
    return input_;
  }

  const File& file_;
  std::uint64_t size_;
  std::uint64_t offset_ = 0;

 private:
  std::vector<std::uint8_t> input_;
};

/// As the gzip program does, it joins the members of a file and ignores what follows the last.
class GzipReader final : public Inflater {
 public:
  GzipReader(const File& file, FileCompression compression)
      : Inflater(file), is_zlib_(compression == FileCompression::zlib) {
    constexpr int gzip_wrapper = 16;
    if (inflateInit2(&stream_, MAX_WBITS + (is_zlib_ ? 0 : gzip_wrapper)) != Z_OK) {
      throw std::bad_alloc();
    }
  }
  ~GzipReader() override { inflateEnd(&stream_); }

  Bytes read(std::span<std::uint8_t> buffer) override {
    stream_.next_out = buffer.data();
    stream_.avail_out = buffer.size();
    while (stream_.avail_out > 0 && !has_ended_) {
      if (stream_.avail_in == 0) {
        const std::span<std::uint8_t> input = fetch(buffer.size());
        stream_.next_in = input.data();
        stream_.avail_in = input.size();
      }
      const int code = inflate(&stream_, Z_NO_FLUSH);
      if (code == Z_STREAM_END) {
        const std::uint64_t end = offset_ - stream_.avail_in;
        has_ended_ = is_zlib_ ? end == size_ : !is_gzip_at(file_, end);
        inflateReset(&stream_);
      } else if (code == Z_BUF_ERROR && stream_.avail_out < buffer.size()) {
        break;
      } else if (code != Z_OK) {
        throw DataError(file_.path().string(), is_zlib_ ? ": damaged zlib: " : ": damaged gzip: ",
                        code == Z_BUF_ERROR ? "the file is truncated" : zError(code));
      }
    }
    return buffer.first(buffer.size() - stream_.avail_out);
  }

 private:
  bool is_zlib_;
  z_stream stream_{};
  bool has_ended_ = false;
};

class ZstdReader final : public Inflater {
 public:
  explicit ZstdReader(const File& file) : Inflater(file) {
    constexpr int long_window = 31;  // As `zstd --long=31` writes, which large corpora are in.
    if (!context_) {
      throw std::bad_alloc();
    }
    ZSTD_DCtx_setParameter(context_.get(), ZSTD_d_windowLogMax, long_window);
  }

  Bytes read(std::span<std::uint8_t> buffer) override {
    ZSTD_outBuffer output{buffer.data(), buffer.size(), 0};
    for (bool is_stuck = false; output.pos < output.size && !is_stuck;) {
      if (input_.pos == input_.size) {
        const std::span<std::uint8_t> input = fetch(buffer.size());
        input_ = {input.data(), input.size(), 0};
      }
      if (input_.size == 0 && is_between_frames_) {
        break;
      }
      const std::size_t before = output.pos;
      const std::size_t code = ZSTD_decompressStream(context_.get(), &output, &input_);
      is_between_frames_ = code == 0;
      is_stuck = input_.size == 0 && output.pos == before && !is_between_frames_;
      if (ZSTD_isError(code) != 0 || (is_stuck && output.pos == 0)) {
        throw DataError(
            file_.path().string(), ": damaged zstd: ",
            ZSTD_isError(code) != 0 ? ZSTD_getErrorName(code) : "the file is truncated");
      }
    }
    return buffer.first(output.pos);
  }

 private:
  std::unique_ptr<ZSTD_DCtx, std::size_t (*)(ZSTD_DCtx*)> context_{ZSTD_createDCtx(),
                                                                   ZSTD_freeDCtx};
  ZSTD_inBuffer input_{};
  bool is_between_frames_ = false;
};

constexpr std::size_t signature_size = 4;

/// Null for a file that is not compressed. pzstd starts its files with a frame to be skipped.
std::unique_ptr<Inflater> inflater_of(const File& file, std::string_view start,
                                      FileCompression compression) {
  const bool detects = compression == FileCompression::detect;
  if (compression == FileCompression::zlib || (detects && start.starts_with("\x1F\x8B"))) {
    return std::make_unique<GzipReader>(file, compression);
  }
  if (detects && (start == "\x28\xB5\x2F\xFD" || start == "\x50\x2A\x4D\x18")) {
    return std::make_unique<ZstdReader>(file);
  }
  return nullptr;
}

}  // namespace

std::string read_inflated_start(const fs::path& path, unsigned count, FileCompression compression) {
  const std::shared_ptr<const File> file = survey::open_file(path);
  const std::unique_ptr<Inflater> inflater =
      inflater_of(*file, survey::read_start(path, signature_size), compression);
  if (!inflater) {
    return survey::read_start(path, count);
  }
  std::string start(count, '\0');
  start.resize(inflater->read(memory_of(start.data(), start.size())).size());
  return start;
}

std::unique_ptr<File> open_inflated(const fs::path& path, FileCompression compression) {
  auto file = std::make_unique<File>(path);
  std::string start(std::min<std::uint64_t>(file->size(), signature_size), '\0');
  file->read_at(0, memory_of(start.data(), start.size()));
  const std::unique_ptr<Inflater> inflater = inflater_of(*file, start, compression);
  if (!inflater) {
    return file;
  }
  std::unique_ptr<File> copy = create_nameless_file();
  std::vector<std::uint8_t> buffer(std::size_t{1} << 20);
  for (Bytes piece = inflater->read(buffer); !piece.empty(); piece = inflater->read(buffer)) {
    check_interrupt();
    copy->write(piece);
  }
  return copy;
}

}  // namespace stoker
