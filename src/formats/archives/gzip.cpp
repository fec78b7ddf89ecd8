#include "formats/archives/gzip.h"

#include <zlib.h>

#include <vector>

#include "base/threads/host.h"
#include "io/nameless_file.h"
#include "stoker/base/error.h"

namespace stoker {
namespace {

bool is_gzip(const fs::path& path) { return read_start(path, 2) == "\x1F\x8B"; }

class GzipReader {
 public:
  explicit GzipReader(const fs::path& path)
      : path_(path), file_(gzopen(path.c_str(), "rbe"), gzclose) {
    if (!file_) {
      throw IoError(path.string(), ": cannot open");
    }
  }

  /// The part of `buffer` that was filled, which is empty at the end.
  Bytes read(std::span<std::uint8_t> buffer) {
    const int count = gzread(file_.get(), buffer.data(), buffer.size());
    int code = Z_OK;
    gzerror(file_.get(), &code);
    if (count < 0 || (count == 0 && code != Z_OK)) {
      throw DataError(path_.string(), ": damaged gzip: ",
                      code == Z_BUF_ERROR ? "the file is truncated" : zError(code));
    }
    return buffer.first(count);
  }

 private:
  fs::path path_;
  std::unique_ptr<gzFile_s, int (*)(gzFile)> file_;
};

}  // namespace

std::string read_inflated_start(const fs::path& path, unsigned count) {
  if (!is_gzip(path)) {
    return read_start(path, count);
  }
  std::vector<std::uint8_t> buffer(count);
  return std::string(text_of(GzipReader(path).read(buffer)));
}

std::unique_ptr<File> open_inflated(const fs::path& path) {
  if (!is_gzip(path)) {
    return std::make_unique<File>(path);
  }
  std::unique_ptr<File> file = create_nameless_file();
  GzipReader inflater(path);
  std::vector<std::uint8_t> buffer(std::size_t{1} << 20);
  for (Bytes piece = inflater.read(buffer); !piece.empty(); piece = inflater.read(buffer)) {
    check_interrupt();
    file->write(piece);
  }
  return file;
}

}  // namespace stoker
