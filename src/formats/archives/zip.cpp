#include "formats/archives/zip.h"

#include <zip.h>

#include <algorithm>
#include <exception>
#include <utility>

#include "base/threads/host.h"
#include "io/nameless_file.h"
#include "stoker/base/error.h"

namespace stoker {

/// libzip over a File.
class ZipArchive {
 public:
  using Stream = std::unique_ptr<zip_file_t, int (*)(zip_file_t*)>;

  explicit ZipArchive(const fs::path& path)
      : file(std::make_shared<const File>(path)), size_(file->size()) {
    zip_error_t error{};
    zip_source_t* source = zip_source_function_create(serve, this, &error);
    zip_.reset(zip_open_from_source(source, ZIP_RDONLY, &error));
    if (!zip_) {
      zip_source_free(source);
      fail(&error);
    }
  }

  /// False beyond the last member.
  bool describe(std::uint64_t index, zip_stat_t& entry) {
    return zip_stat_index(zip_.get(), index, ZIP_FL_ENC_RAW, &entry) == 0;
  }

  Stream open(std::uint64_t index) {
    Stream stream(zip_fopen_index(zip_.get(), index, 0), zip_fclose);
    if (!stream) {
      fail(zip_get_error(zip_.get()));
    }
    return stream;
  }

  /// Up to `count` more bytes. Asking for more than there are checks the CRC.
  std::string read(const Stream& stream, std::size_t count) {
    std::string bytes(count, '\0');
    const zip_int64_t size = zip_fread(stream.get(), bytes.data(), count);
    if (size < 0) {
      fail(zip_file_get_error(stream.get()));
    }
    bytes.resize(size);
    return bytes;
  }

  std::shared_ptr<const File> file;
  /// Where in the file libzip's last read ended.
  std::uint64_t position = 0;

 private:
  [[noreturn]] void fail(zip_error_t* error) {
    if (thrown_) {
      std::rethrow_exception(std::exchange(thrown_, nullptr));
    }
    const int code = zip_error_code_zip(error);
    const std::string cause = zip_error_strerror(error);
    zip_error_fini(error);
    if (code == ZIP_ER_NOPASSWD || code == ZIP_ER_ENCRNOTSUPP || code == ZIP_ER_COMPNOTSUPP) {
      throw DataError("expected a zip that is stored or deflated, and not encrypted: ", cause);
    }
    throw DataError("damaged zip: ",
                    code == ZIP_ER_NOZIP ? "it has no directory, so it may be truncated" : cause);
  }

  /// No exception may pass through the library, so `fail` throws it later.
  static zip_int64_t serve(void* self, void* data, zip_uint64_t size, zip_source_cmd_t command) {
    auto& archive = *static_cast<ZipArchive*>(self);
    try {
      return archive.answer(data, size, command);
    } catch (...) {
      archive.thrown_ = std::current_exception();
      zip_error_set(&archive.source_error_, ZIP_ER_READ, 0);
      return -1;
    }
  }

  zip_int64_t answer(void* data, std::uint64_t size, zip_source_cmd_t command) {
    switch (command) {
      case ZIP_SOURCE_READ:
        size = std::min(size, size_ - position);
        file->read_at(position, {static_cast<std::uint8_t*>(data), size});
        position += size;
        return static_cast<zip_int64_t>(size);
      case ZIP_SOURCE_SEEK: {
        const zip_int64_t offset =
            zip_source_seek_compute_offset(position, size_, data, size, &source_error_);
        position = offset < 0 ? position : offset;
        return offset < 0 ? -1 : 0;
      }
      case ZIP_SOURCE_TELL:
        return static_cast<zip_int64_t>(position);
      case ZIP_SOURCE_STAT:
        *static_cast<zip_stat_t*>(data) = {.valid = ZIP_STAT_SIZE, .size = size_};
        return sizeof(zip_stat_t);
      case ZIP_SOURCE_ERROR:
        return zip_error_to_data(&source_error_, data, size);
      case ZIP_SOURCE_SUPPORTS:
        return ZIP_SOURCE_SUPPORTS_SEEKABLE;
      default:  // Opening, closing and freeing take nothing.
        return 0;
    }
  }

  std::uint64_t size_;
  zip_error_t source_error_{};
  std::exception_ptr thrown_;
  /// Last, since discarding it calls `serve`.
  std::unique_ptr<zip_t, void (*)(zip_t*)> zip_{nullptr, zip_discard};
};

std::string ZipMember::read_start(std::size_t count) const {
  return archive->read(archive->open(index), std::min<std::uint64_t>(count, size));
}

FileRange ZipMember::open() const {
  const ZipArchive::Stream stream = archive->open(index);
  if (is_stored) {
    // libzip does not tell where a member lies, but reads of a stored one just what it is asked
    // for.
    const std::size_t count = archive->read(stream, 1).size();
    const std::uint64_t offset = archive->position - count;
    if (size > archive->file->size() - offset) {
      throw DataError("damaged zip: a member of ", size, " bytes does not fit the file");
    }
    return {archive->file, offset, size};
  }
  constexpr std::size_t piece_size = 1 << 20;
  std::unique_ptr<File> copy = create_nameless_file(size);
  for (std::string piece;
       copy->size() <= size && !(piece = archive->read(stream, piece_size)).empty();) {
    check_interrupt();
    copy->write(bytes_of(piece));
  }
  if (copy->size() != size) {
    throw DataError("damaged zip: expected a member of ", size, " bytes, got ", copy->size());
  }
  return {std::move(copy), 0, size};
}

std::vector<ZipMember> list_zip(const fs::path& path) {
  const auto archive = std::make_shared<ZipArchive>(path);
  std::vector<ZipMember> members;
  for (zip_stat_t entry{}; archive->describe(members.size(), entry);) {
    members.push_back({archive, entry.index, entry.name, entry.size, entry.crc,
                       entry.comp_method == ZIP_CM_STORE && entry.comp_size == entry.size});
  }
  return members;
}

}  // namespace stoker
