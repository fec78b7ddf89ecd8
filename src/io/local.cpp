#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdio>
#include <optional>

#include "base/encoding/checksum.h"
#include "base/threads/fork.h"
#include "io/descriptor_copies.h"
#include "io/volume.h"

namespace stoker {
namespace {

/// Repeats a system call that a signal interrupted, and throws if it fails.
template <typename Call>
auto checked(std::string_view action, const fs::path& path, const Call& call) {
  auto result = call();
  while (result < 0 && errno == EINTR) {
    result = call();
  }
  if (result < 0) {
    throw_cannot(action, path, std::errc{errno});
  }
  return result;
}

int open_descriptor(const fs::path& path, OpenMode mode) {
  if (mode == OpenMode::read) {
    // Without O_NONBLOCK, opening a named pipe would hang.
    return ::open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC);
  }
  // What has this name may be a hard link, so it is removed and not just emptied.
  if (mode == OpenMode::create && std::remove(path.c_str()) != 0 && errno != ENOENT) {
    return -1;
  }
  const int flags = O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC;
  const int descriptor =
      ::open(path.c_str(), flags | (mode == OpenMode::append ? O_APPEND : O_EXCL), 0666);
  if (std::error_code ignored; descriptor < 0 && errno == ELOOP && fs::is_symlink(path, ignored)) {
    throw_cannot("write through a symbolic link", path, std::errc::permission_denied);
  }
  return descriptor;
}

class LocalFile final : public OpenFile {
 public:
  LocalFile(fs::path path, OpenMode mode)
      : path_(std::move(path)),
        descriptor_(checked("open", path_, [&] { return open_descriptor(path_, mode); })) {}
  LocalFile(const LocalFile&) = delete;
  LocalFile& operator=(const LocalFile&) = delete;
  ~LocalFile() override {
    if (!locked_) {
      ::close(descriptor_);
    }
  }

  std::uint64_t size() const override {
    struct stat status {};
    checked("read", path_, [&] { return ::fstat(descriptor_, &status); });
    if (S_ISDIR(status.st_mode)) {
      throw_cannot("read", path_, std::errc::is_a_directory);
    }
    return status.st_size;
  }

  /// Files are read and not mapped, so one that is cut short gives an error and not a signal.
  std::size_t read(std::uint64_t offset, std::span<std::uint8_t> buffer) const override {
    const int descriptor = copies_.choose(descriptor_);
    return checked("read", path_, [&] {
      return ::pread(descriptor, buffer.data(), buffer.size(), static_cast<off_t>(offset));
    });
  }

  void will_read(std::uint64_t offset, std::uint64_t size) const override {
    // In pieces, because Linux fetches no more for one call than its read-ahead window.
    constexpr std::uint64_t piece = std::uint64_t{128} << 10;
    const int descriptor = copies_.choose(descriptor_);
    for (std::uint64_t done = 0; done < size; done += piece) {
      posix_fadvise(descriptor, static_cast<off_t>(offset + done),
                    static_cast<off_t>(std::min(piece, size - done)), POSIX_FADV_WILLNEED);
    }
  }

  std::size_t write(Bytes bytes) override {
    return checked("write", path_,
                   [&] { return ::write(descriptor_, bytes.data(), bytes.size()); });
  }

  void truncate(std::uint64_t size) override {
    checked("shorten", path_, [&] { return ::ftruncate(descriptor_, static_cast<off_t>(size)); });
  }

  void sync() override {
    // Some network file systems cannot sync a folder, and say so with EINVAL.
    checked("write", path_, [&] { return ::fsync(descriptor_) == 0 || errno == EINVAL ? 0 : -1; });
  }

  void sync_file_system() {
    checked("write", path_, [&] { return ::syncfs(descriptor_); });
  }

  bool try_lock() override {
    if (::flock(descriptor_, LOCK_EX | LOCK_NB) == 0) {
      locked_.emplace(descriptor_);
    } else if (errno != EWOULDBLOCK) {
      throw_cannot("lock", path_, std::errc{errno});
    }
    return locked_.has_value();
  }

  bool is_still_at_path() const override {
    struct stat opened {};
    struct stat named {};
    return ::fstat(descriptor_, &opened) == 0 && ::stat(path_.c_str(), &named) == 0 &&
           opened.st_ino == named.st_ino && opened.st_dev == named.st_dev;
  }

 private:
  fs::path path_;
  int descriptor_;
  mutable DescriptorCopies copies_;
  /// Takes the descriptor over once the file is locked.
  std::optional<PrivateDescriptor> locked_;
};

class LocalVolume final : public Volume {
 public:
  FileStatus stat(const Path& path) override {
    struct stat status {};
    const bool has_name = ::lstat(path.c_str(), &status) == 0;
    const bool is_link = has_name && S_ISLNK(status.st_mode);
    if (!has_name || (is_link && ::stat(path.c_str(), &status) != 0)) {
      // A name that is too long for the file system names no file.
      if (errno != ENOENT && errno != ENOTDIR && errno != ENAMETOOLONG) {
        throw_cannot("open", path, std::errc{errno});
      }
      return {.is_link = is_link};
    }
    const std::array<std::uint64_t, 2> numbers = {status.st_dev, status.st_ino};
    return {S_ISDIR(status.st_mode)   ? fs::file_type::directory
            : S_ISREG(status.st_mode) ? fs::file_type::regular
                                      : fs::file_type::unknown,
            static_cast<std::uint64_t>(status.st_size),
            status.st_mtim.tv_sec * 1'000'000'000 + status.st_mtim.tv_nsec, is_link,
            checksum(memory_of(&numbers))};
  }

  void list(const Path& folder, const std::function<void(const FolderEntry&)>& visit) override {
    std::error_code error;
    for (fs::directory_iterator entry(folder, error); entry != fs::directory_iterator();
         entry.increment(error)) {
      std::error_code broken_link;  // `is_directory` needs no system call, unlike `status`.
      const bool is_folder = entry->is_directory(broken_link);
      visit({entry->path().filename(), is_folder     ? fs::file_type::directory
                                       : broken_link ? fs::file_type::not_found
                                                     : fs::file_type::regular});
    }
    if (error) {
      throw_cannot("list the folder", folder, std::errc{error.value()});
    }
  }

  void remove(const Path& file) override {
    checked("remove", file, [&] { return std::remove(file.c_str()); });
  }

  std::unique_ptr<OpenFile> open(const Path& file, OpenMode mode) override {
    return std::make_unique<LocalFile>(file, mode);
  }

  void rename(const Path& from, const Path& to) override {
    checked("create", to, [&] { return std::rename(from.c_str(), to.c_str()); });
  }

  bool link(const Path& from, const Path& to) override {
    return ::linkat(AT_FDCWD, from.c_str(), AT_FDCWD, to.c_str(), AT_SYMLINK_FOLLOW) == 0;
  }

  void make_folder(const Path& folder) override {
    checked("make the folder", folder, [&] { return ::mkdir(folder.c_str(), 0777); });
  }

  void sync(const Path& folder, Reach reach) override {
    LocalFile file(folder, OpenMode::read);
    reach == Reach::names ? file.sync() : file.sync_file_system();
  }
};

}  // namespace

const std::shared_ptr<Volume>& local_volume() {
  static const auto* const volume = new std::shared_ptr<Volume>(new LocalVolume);
  return *volume;
}

}  // namespace stoker
