#pragma once

#include <cstdint>
#include <memory>
#include <string_view>

#include "base/encoding/bytes.h"
#include "stoker/base/error.h"
#include "stoker/io/file_system.h"

namespace stoker {

namespace fs = std::filesystem;

/// `create` replaces a file that exists, `create_new` refuses it and `append` keeps it. All three
/// make one that does not, and none follows a symbolic link that has the file's name.
enum class OpenMode : std::uint8_t { read, create, create_new, append };

/// What a File holds, which explains these methods. Reads and writes may be short.
class OpenFile {
 public:
  virtual ~OpenFile() = default;
  virtual std::uint64_t size() const = 0;
  virtual std::size_t read(std::uint64_t offset, std::span<std::uint8_t> buffer) const = 0;
  virtual void will_read(std::uint64_t /*offset*/, std::uint64_t /*size*/) const {}
  virtual std::size_t write(Bytes bytes) = 0;
  virtual void truncate(std::uint64_t size) = 0;
  virtual void flush() {}
  virtual void sync() = 0;
  virtual bool try_lock() = 0;
  virtual bool has_taken_over() const { return false; }
  virtual bool is_still_at_path() const = 0;
};

/// A file system with all that a disk can do. Any other is given these methods by `as_volume`.
/// None but `put` and `sync` waits for the disk, and `remove` takes an empty folder too.
class Volume : public FileSystem {
 public:
  /// A folder's own names, or all that was written to the volume.
  enum class Reach : std::uint8_t { names, everything };

  virtual std::unique_ptr<OpenFile> open(const Path& file, OpenMode mode) = 0;
  virtual void rename(const Path& from, const Path& to) = 0;
  /// False if there can be no such hard link, or in a bucket no copy by the server.
  virtual bool link(const Path& from, const Path& to) = 0;
  /// Whether a folder has to be made before a file can be in it.
  virtual bool has_folders() const { return true; }
  virtual void make_folder(const Path& folder) = 0;
  virtual void sync(const Path& folder, Reach reach) = 0;
  /// A hint that a whole file will be read soon.
  virtual void will_read(const Path& /*file*/) {}

  /// By default in terms of the methods above.
  std::size_t read(const Path& file, std::uint64_t offset, std::span<std::uint8_t> buffer) override;
  void put(const Path& file, const std::vector<Bytes>& pieces) override;
};

const std::shared_ptr<Volume>& local_volume();

/// Makes open files, renames and locks out of the five methods of any file system, as an
/// ObjectVolume. A lock then holds within this process.
std::shared_ptr<Volume> as_volume(const std::shared_ptr<FileSystem>& files);

/// In a bucket, a file's lock is an object beside it, under its name with this added.
inline constexpr std::string_view lease_suffix = ".lease";

/// A path's volume, and the path as that takes it.
struct Location {
  std::shared_ptr<Volume> volume;
  fs::path path;
};

Location locate(const fs::path& path);

/// A URI as "scheme://a/b", even if a path library has made its two slashes into one. Any other
/// path stays as it is.
fs::path plain_path(const fs::path& path);
/// The same, but a local path becomes absolute and loses its "." and "..".
fs::path normal_path(const fs::path& path);

[[noreturn]] inline void throw_cannot(std::string_view action, const fs::path& path,
                                      std::errc cause) {
  throw IoError(make_error_code(cause), path.string(), ": cannot ", action);
}

}  // namespace stoker
