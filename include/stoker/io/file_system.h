#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

namespace stoker {

struct FileStatus {
  std::filesystem::file_type type = std::filesystem::file_type::not_found;
  std::uint64_t size = 0;
  /// In nanoseconds. It must change with the contents, since `pack` skips a source by it.
  std::int64_t modified = 0;
  /// Where there are links: whether the path is a symbolic one, and a number for what it leads to.
  bool is_link = false;
  std::uint64_t identity = 0;
};

struct FolderEntry {
  std::string name;
  /// `not_found` for a link that leads nowhere.
  std::filesystem::file_type type = std::filesystem::file_type::regular;
};

/// Where data sets, packs, checkpoints and reports are stored. Methods get whole URIs, such as
/// "memory://runs/a/log.txt", are called by many threads at once, and throw IoError on failure.
/// A folder need not exist apart from the files in it.
class FileSystem {
 public:
  using Path = std::filesystem::path;

  virtual ~FileSystem() = default;

  /// A path that leads nowhere is no failure.
  virtual FileStatus stat(const Path& path) = 0;
  /// Returns how many bytes it has put into `buffer`, which is 0 only at the end of the file.
  virtual std::size_t read(const Path& file, std::uint64_t offset,
                           std::span<std::uint8_t> buffer) = 0;
  /// Creates or replaces a file, whole or not at all, and returns when that is durable.
  virtual void put(const Path& file, const std::vector<std::span<const std::uint8_t>>& pieces) = 0;
  /// Visits a folder's own entries, in any order.
  virtual void list(const Path& folder, const std::function<void(const FolderEntry&)>& visit) = 0;
  virtual void remove(const Path& file) = 0;
};

/// From now on, `files` serves the paths in and below `prefix`, which is a scheme ("store://") or a
/// folder ("store://bucket"). The longest prefix wins. Null undoes it. A path without a scheme is
/// on the local disk, and "memory://" is mounted from the start.
void mount(const std::string& prefix, std::shared_ptr<FileSystem> files);

/// The one that serves `path`. Throws UsageError for an empty path or an unknown scheme.
std::shared_ptr<FileSystem> file_system_of(const std::filesystem::path& path);

/// A new, empty one in this process's memory.
std::shared_ptr<FileSystem> memory_file_system();

}  // namespace stoker
