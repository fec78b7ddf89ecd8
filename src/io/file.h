#pragma once

// Files and folders by path or URI, on whichever file system serves them.

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "io/volume.h"
#include "stoker/base/array.h"

namespace stoker {

/// An open file, which copies share. Every failure is an IoError that names it.
class File {
 public:
  using Mode = OpenMode;

  explicit File(fs::path path, Mode mode = Mode::read);

  const fs::path& path() const { return path_; }
  std::uint64_t size() const { return file_->size(); }

  /// Fills `buffer`, or throws DataError if the file ends first. Threads may call it at once.
  void read_at(std::uint64_t offset, std::span<std::uint8_t> buffer) const;
  /// Asks for a range to be fetched into a cache.
  void will_read(std::uint64_t offset, std::uint64_t size) const { file_->will_read(offset, size); }

  /// Adds at the end. Without a `flush` or `sync`, some file systems never store it.
  void write(Bytes bytes);
  /// Adds all of another file.
  void write(const File& source);
  void truncate(std::uint64_t size) { file_->truncate(size); }
  /// Lets others read what was written.
  void flush();
  /// The same, and returns when that is durable.
  void sync();
  /// Leaves those two to the copy that it returns, which in an object store may be another
  /// thread's.
  File hand_over_storing();

  /// Takes the file's exclusive lock, which ends with this object or the process, however that
  /// ends, and which no child inherits. If another holds it, `lock` waits and `try_lock` returns
  /// false. Take it once. In a bucket it is a Lease, and `try_lock` may take that long.
  void lock();
  bool try_lock() { return file_->try_lock(); }
  /// Whether the last holder fell silent and never let go, so that a write of its may yet land.
  bool has_taken_over() const { return file_->has_taken_over(); }
  /// False once the file has been removed or replaced, or its lease lost, after which its lock
  /// keeps nobody out. Of a lease it tells what is known, without a request.
  bool is_still_at_path() const { return file_->is_still_at_path(); }

 private:
  fs::path path_;
  std::shared_ptr<OpenFile> file_;
  bool stores_ = true;
};

/// Whether files there are stored only whole, and renaming is slow and not atomic.
inline bool is_in_object_store(const fs::path& path) { return !locate(path).volume->has_folders(); }

/// A hint that a whole file will be read soon. It throws nothing.
void will_read_file(const fs::path& path);

Array read_bytes(const fs::path& path);
std::string read_text(const fs::path& path);
/// The first `count` bytes, or all of a shorter file.
std::string read_start(const fs::path& path, std::size_t count);

/// Replaces a file so that, even after a crash, it has either its old or its new contents. On a
/// disk they are first written beside it, under its name with `temporary_suffix` added.
inline constexpr std::string_view temporary_suffix = ".incomplete";
void replace_file(const fs::path& path, const std::vector<Bytes>& pieces);
void replace_file(const fs::path& path, std::string_view text);

/// Renames a file, or a folder of files, and returns when the new name is durable.
void rename_durably(const fs::path& from, const fs::path& to);

/// As `replace_file`, with the contents of `from`: by a hard link if it can, or else by a copy.
void link_or_copy(const fs::path& from, const fs::path& to);

/// Makes a folder and any missing parents, and with `syncs` returns when they are durable.
void create_folder(const fs::path& path, bool syncs = true);

/// Returns when a folder's names are durable. A new file's own `sync` does not see to that.
/// Reaching for everything is far quicker than a `sync` of each of many files.
void sync_folder(const fs::path& path, Volume::Reach reach = Volume::Reach::names);

/// A folder's entries, sorted by name.
std::vector<FolderEntry> list_folder(const fs::path& path);
/// In no particular order, and without holding them all.
void visit_folder(const fs::path& path, const std::function<void(const FolderEntry&)>& visit);

/// For clean-up that may fail, and must not hide another error.
void quietly(const std::function<void()>& clean_up);

/// Removes a file or a folder's whole tree if it can. Symbolic links are never followed.
void remove_quietly(const fs::path& path);
void remove_if_empty(const fs::path& folder);

/// Of what `path` leads to. Trouble such as a denied permission is an IoError.
FileStatus status_of(const fs::path& path);
inline fs::file_type type_of(const fs::path& path) { return status_of(path).type; }
inline bool is_present(const fs::path& path) { return type_of(path) != fs::file_type::not_found; }

/// Throws IoError if `path` leads nowhere, and as `check_path` does.
void check_present(const fs::path& path);

/// Throws UsageError for an empty path, or a URI that no file system serves.
inline void check_path(const fs::path& path) { file_system_of(path); }

}  // namespace stoker
