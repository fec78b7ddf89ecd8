#pragma once

#include <sys/types.h>

#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/encoding/bytes.h"
#include "base/threads/fork.h"
#include "io/descriptor_copies.h"
#include "stoker/base/array.h"

namespace stoker {

namespace fs = std::filesystem;

/// Every system call that changes the disk. Tests override them to fill it or to crash.
/// Each returns, and sets errno, as the call that it stands for does.
class Disk {
 public:
  virtual ~Disk() = default;
  virtual int open_to_write(const fs::path& path, int flags);
  virtual ssize_t write(int descriptor, Bytes bytes);
  virtual int truncate(int descriptor, std::uint64_t size);
  virtual int sync(int descriptor);
  virtual int sync_file_system(int descriptor);
  virtual int rename(const fs::path& from, const fs::path& to);
  virtual int link(const fs::path& from, const fs::path& to);
  virtual int make_folder(const fs::path& path);
  /// Of a file, a link or an empty folder.
  virtual int remove(const fs::path& path);

  /// Routes the whole process's calls through `disk`, or to the system again if it is null.
  static void use(Disk* disk);
};

/// An open file. Every failure is an IoError that names it.
class File {
 public:
  enum class Mode { read, create, create_new, append };

  /// `create` replaces a file that exists, `create_new` refuses it and `append` keeps it. All three
  /// make one that does not, and none follows a symbolic link that has the file's name.
  explicit File(fs::path path, Mode mode = Mode::read);
  File(const File&) = delete;
  File& operator=(const File&) = delete;
  ~File();

  const fs::path& path() const { return path_; }
  std::uint64_t size() const;

  /// Fills `buffer`, or throws DataError if the file ends first. Threads may call it at once.
  /// Files are read and not mapped, so one that is cut short gives an error and not a signal.
  void read_at(std::uint64_t offset, std::span<std::uint8_t> buffer) const;

  /// Asks the system to start fetching a range into its cache.
  void will_read(std::uint64_t offset, std::uint64_t size) const;

  void write(Bytes bytes);
  void truncate(std::uint64_t size);
  /// Returns when all that was written is on the disk.
  void sync();
  /// The same for all files of its file system, which is far quicker than a `sync` of each.
  void sync_file_system();

  /// Takes the file's exclusive lock, which ends with this object or the process, however that
  /// ends, and which no child inherits. If another holds it, `lock` waits and `try_lock` returns
  /// false. Take it once.
  void lock();
  bool try_lock();
  /// False once the file has been removed or replaced, after which its lock keeps nobody out.
  bool is_still_at_path() const;

 private:
  fs::path path_;
  int descriptor_;
  mutable DescriptorCopies copies_;
  /// Takes the descriptor over once the file is locked.
  std::optional<PrivateDescriptor> locked_;
};

Array read_bytes(const fs::path& path);
std::string read_text(const fs::path& path);
/// The first `count` bytes, or all of a shorter file.
std::string read_start(const fs::path& path, std::size_t count);

/// Replaces a file so that, even after a crash, it has either its old or its new contents.
/// They are first written beside it, under its name with `temporary_suffix` added.
inline constexpr std::string_view temporary_suffix = ".incomplete";
void replace_file(const fs::path& path, const std::vector<Bytes>& pieces);
void replace_file(const fs::path& path, std::string_view text);

/// Renames a file or folder and returns when the new name is on the disk.
void rename_durably(const fs::path& from, const fs::path& to);

/// As `replace_file`, with the contents of `from`: by a hard link if it can, or else by a copy.
void link_or_copy(const fs::path& from, const fs::path& to);

/// Makes a folder and any missing parents, and returns when they are on the disk.
void create_folder(const fs::path& path);
/// The same without waiting for the disk.
void create_folder_unsynced(const fs::path& path);

/// Returns when a folder's names are on the disk. A new file's own `sync` does not see to that.
void sync_folder(const fs::path& path);

/// A folder's entries, sorted by name.
std::vector<fs::directory_entry> list_folder(const fs::path& path);
/// In no particular order, and without holding them all.
void visit_folder(const fs::path& path,
                  const std::function<void(const fs::directory_entry&)>& visit);

/// Removes a file or a folder's whole tree if it can. For clean-up that must not hide an error.
/// Symbolic links are removed, and never followed.
void remove_quietly(const fs::path& path) noexcept;
void remove_if_empty(const fs::path& folder) noexcept;

/// The type of what `path` leads to; `not_found` if nothing. Unlike `fs::status`, it reports
/// trouble such as a denied permission as an IoError.
fs::file_type type_of(const fs::path& path);
inline bool is_present(const fs::path& path) { return type_of(path) != fs::file_type::not_found; }

/// Throws the IoError for a path that leads nowhere.
[[noreturn]] void throw_missing(const fs::path& path);

/// Throws UsageError for an empty path, or a URI such as s3://bucket/key.
void check_local(const fs::path& path);

}  // namespace stoker
