#include "io/file.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <cstdio>
#include <system_error>
#include <thread>
#include <utility>

#include "base/threads/host.h"
#include "stoker/base/error.h"

namespace stoker {
namespace {

Disk system_disk;
std::atomic<Disk*> current_disk = &system_disk;

[[noreturn]] void fail(const fs::path& path, std::string_view action,
                       std::error_code code = {errno, std::generic_category()}) {
  throw IoError(code, path.string(), ": cannot ", action);
}

/// Repeats a system call that a signal interrupted, and throws if it fails.
template <typename Call>
auto checked(const fs::path& path, std::string_view action, const Call& call) {
  auto result = call();
  while (result < 0 && errno == EINTR) {
    result = call();
  }
  if (result < 0) {
    fail(path, action);
  }
  return result;
}

Disk& disk() { return *current_disk.load(); }

int open_file(const fs::path& path, File::Mode mode) {
  if (mode == File::Mode::read) {
    // Without O_NONBLOCK, opening a named pipe would hang.
    return ::open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC);
  }
  // What has this name may be a hard link, so it is removed and not just emptied.
  if (struct stat status{}; mode == File::Mode::create && ::lstat(path.c_str(), &status) == 0 &&
                            disk().remove(path) != 0 && errno != ENOENT) {
    return -1;
  }
  const int descriptor =
      disk().open_to_write(path, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC |
                                     (mode == File::Mode::append ? O_APPEND : O_EXCL));
  if (std::error_code ignored; descriptor < 0 && errno == ELOOP && fs::is_symlink(path, ignored)) {
    fail(path, "write through a symbolic link", make_error_code(std::errc::permission_denied));
  }
  return descriptor;
}

void sync_parent(const fs::path& path) {
  sync_folder(path.has_parent_path() ? path.parent_path() : ".");
}

/// Has `make` write a file under a temporary name, which it is given, and then renames that.
void replace_with(const fs::path& path, const std::function<void(const fs::path&)>& make) {
  const fs::path temporary = concat(path.string(), temporary_suffix);
  try {
    make(temporary);
    rename_durably(temporary, path);
  } catch (...) {
    disk().remove(temporary);
    throw;
  }
}

void copy_durably(const fs::path& from, const fs::path& to) {
  constexpr std::uint64_t piece = std::uint64_t{1} << 20;
  const File original(from);
  File copy(to, File::Mode::create);
  std::vector<std::uint8_t> buffer;
  for (std::uint64_t done = 0, size = original.size(); done < size; done += piece) {
    check_interrupt();
    buffer.resize(std::min(piece, size - done));
    with_place(from.string(), [&] { original.read_at(done, buffer); });
    copy.write(buffer);
  }
  copy.sync();
}

void make_folders(const fs::path& path, bool syncs) {
  if (path.empty() || type_of(path) == fs::file_type::directory) {
    return;
  }
  make_folders(path.parent_path(), syncs);
  if (disk().make_folder(path) != 0) {
    const std::error_code code(errno, std::generic_category());
    if (type_of(path) != fs::file_type::directory) {  // Another process may have been quicker.
      fail(path, "make the folder", code);
    }
  }
  if (syncs) {
    sync_parent(path);
  }
}

}  // namespace

int Disk::open_to_write(const fs::path& path, int flags) {
  return ::open(path.c_str(), flags, 0666);
}

ssize_t Disk::write(int descriptor, Bytes bytes) {
  return ::write(descriptor, bytes.data(), bytes.size());
}

int Disk::truncate(int descriptor, std::uint64_t size) {
  return ::ftruncate(descriptor, static_cast<off_t>(size));
}

int Disk::sync(int descriptor) { return ::fsync(descriptor); }

int Disk::sync_file_system(int descriptor) { return ::syncfs(descriptor); }

int Disk::rename(const fs::path& from, const fs::path& to) {
  return std::rename(from.c_str(), to.c_str());
}

int Disk::link(const fs::path& from, const fs::path& to) {
  return ::linkat(AT_FDCWD, from.c_str(), AT_FDCWD, to.c_str(), AT_SYMLINK_FOLLOW);
}

int Disk::make_folder(const fs::path& path) { return ::mkdir(path.c_str(), 0777); }

int Disk::remove(const fs::path& path) { return std::remove(path.c_str()); }

void Disk::use(Disk* disk) { current_disk = disk == nullptr ? &system_disk : disk; }

File::File(fs::path path, Mode mode)
    : path_(std::move(path)),
      descriptor_(checked(path_, "open", [&] { return open_file(path_, mode); })) {}

File::~File() {
  if (!locked_) {
    ::close(descriptor_);
  }
}

std::uint64_t File::size() const {
  struct stat status {};
  checked(path_, "read", [&] { return ::fstat(descriptor_, &status); });
  if (S_ISDIR(status.st_mode)) {
    fail(path_, "read", std::make_error_code(std::errc::is_a_directory));
  }
  return status.st_size;
}

void File::read_at(std::uint64_t offset, std::span<std::uint8_t> buffer) const {
  const int descriptor = copies_.choose(descriptor_);
  while (!buffer.empty()) {
    const ssize_t count = checked(path_, "read", [&] {
      return ::pread(descriptor, buffer.data(), buffer.size(), static_cast<off_t>(offset));
    });
    if (count == 0) {
      throw DataError("the file was cut short: it ends before byte ", offset + buffer.size());
    }
    offset += count;
    buffer = buffer.subspan(count);
  }
}

void File::will_read(std::uint64_t offset, std::uint64_t size) const {
  // In pieces, because Linux fetches no more for one call than its read-ahead window.
  constexpr std::uint64_t piece = std::uint64_t{128} << 10;
  const int descriptor = copies_.choose(descriptor_);
  for (std::uint64_t done = 0; done < size; done += piece) {
    posix_fadvise(descriptor, static_cast<off_t>(offset + done),
                  static_cast<off_t>(std::min(piece, size - done)), POSIX_FADV_WILLNEED);
  }
}

void File::write(Bytes bytes) {
  while (!bytes.empty()) {
    bytes =
        bytes.subspan(checked(path_, "write", [&] { return disk().write(descriptor_, bytes); }));
  }
}

void File::truncate(std::uint64_t size) {
  checked(path_, "shorten", [&] { return disk().truncate(descriptor_, size); });
}

void File::sync() {
  // Some network file systems cannot sync a folder, and say so with EINVAL.
  checked(path_, "write",
          [&] { return disk().sync(descriptor_) == 0 || errno == EINVAL ? 0 : -1; });
}

void File::sync_file_system() {
  checked(path_, "write", [&] { return disk().sync_file_system(descriptor_); });
}

void File::lock() {
  while (!try_lock()) {
    check_interrupt();
    std::this_thread::sleep_for(poll_interval);
  }
}

bool File::try_lock() {
  if (::flock(descriptor_, LOCK_EX | LOCK_NB) == 0) {
    locked_.emplace(descriptor_);
    return true;
  }
  if (errno != EWOULDBLOCK) {
    fail(path_, "lock");
  }
  return false;
}

bool File::is_still_at_path() const {
  struct stat opened {};
  struct stat named {};
  return ::fstat(descriptor_, &opened) == 0 && ::stat(path_.c_str(), &named) == 0 &&
         opened.st_ino == named.st_ino && opened.st_dev == named.st_dev;
}

Array read_bytes(const fs::path& path) {
  const File file(path);
  Array contents(byte_type(file.size()));
  file.read_at(0, contents.bytes());
  return contents;
}

std::string read_start(const fs::path& path, std::size_t count) {
  const File file(path);
  std::string start(std::min<std::uint64_t>(file.size(), count), '\0');
  file.read_at(0, memory_of(start.data(), start.size()));
  return start;
}

std::string read_text(const fs::path& path) { return read_start(path, std::string::npos); }

void replace_file(const fs::path& path, const std::vector<Bytes>& pieces) {
  replace_with(path, [&](const fs::path& temporary) {
    File file(temporary, File::Mode::create);
    for (const Bytes piece : pieces) {
      file.write(piece);
    }
    file.sync();
  });
}

void replace_file(const fs::path& path, std::string_view text) {
  replace_file(path, std::vector<Bytes>{bytes_of(text)});
}

void rename_durably(const fs::path& from, const fs::path& to) {
  checked(to, "create", [&] { return disk().rename(from, to); });
  sync_parent(to);
}

void link_or_copy(const fs::path& from, const fs::path& to) {
  // Renaming a link onto another of the same file does nothing, and would leave both names.
  if (std::error_code absent; fs::equivalent(from, to, absent)) {
    sync_parent(to);
    return;
  }
  replace_with(to, [&](const fs::path& temporary) {
    if (disk().link(from, temporary) != 0) {  // Many shared file systems have no links.
      copy_durably(from, temporary);
    }
  });
}

void create_folder(const fs::path& path) { make_folders(path, /*syncs=*/true); }

void create_folder_unsynced(const fs::path& path) { make_folders(path, /*syncs=*/false); }

void sync_folder(const fs::path& path) { File(path).sync(); }

void visit_folder(const fs::path& path,
                  const std::function<void(const fs::directory_entry&)>& visit) {
  std::error_code error;
  for (fs::directory_iterator entry(path, error); entry != fs::directory_iterator();
       entry.increment(error)) {
    visit(*entry);
  }
  if (error) {
    fail(path, "list the folder", error);
  }
}

std::vector<fs::directory_entry> list_folder(const fs::path& path) {
  std::vector<fs::directory_entry> entries;
  visit_folder(path, [&](const fs::directory_entry& entry) { entries.push_back(entry); });
  std::ranges::sort(
      entries, {}, [](const auto& entry) -> auto& { return entry.path().native(); });
  return entries;
}

void remove_quietly(const fs::path& path) noexcept {
  std::error_code code;
  const fs::file_status status = fs::symlink_status(path, code);
  if (fs::is_directory(status)) {
    for (fs::directory_iterator entry(path, code); entry != fs::directory_iterator();
         entry.increment(code)) {
      remove_quietly(entry->path());
    }
  }
  if (fs::exists(status)) {
    disk().remove(path);
  }
}

void remove_if_empty(const fs::path& folder) noexcept {
  if (std::error_code ignored; fs::is_directory(fs::symlink_status(folder, ignored))) {
    disk().remove(folder);
  }
}

fs::file_type type_of(const fs::path& path) {
  std::error_code code;
  const fs::file_type type = fs::status(path, code).type();
  // A name that is too long for the file system names no file.
  if (code == std::errc::filename_too_long) {
    return fs::file_type::not_found;
  }
  if (type == fs::file_type::none) {
    fail(path, "open", code);
  }
  return type;
}

void throw_missing(const fs::path& path) {
  throw IoError(std::make_error_code(std::errc::no_such_file_or_directory), path.string());
}

void check_local(const fs::path& path) {
  const std::string& text = path.native();
  if (text.empty()) {
    throw UsageError("the path is empty");
  }
  const std::size_t scheme_end = text.find("://");
  if (scheme_end != std::string::npos && text.find('/') == scheme_end + 1) {
    throw UsageError(text, ": ", text.substr(0, scheme_end + 3),
                     " addresses are not supported; give a path on a local or mounted file system");
  }
}

}  // namespace stoker
