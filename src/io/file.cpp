#include "io/file.h"

#include <algorithm>
#include <thread>
#include <utility>

#include "base/threads/host.h"
#include "io/writing/object_volume.h"

namespace stoker {
namespace {

fs::path folder_of(const fs::path& path) {
  return path.has_parent_path() ? path.parent_path() : ".";
}

void write_all(OpenFile& file, Bytes bytes) {
  while (!bytes.empty()) {
    bytes = bytes.subspan(file.write(bytes));
  }
}

/// Has `make` write a file under a temporary name, which it is given, and then renames that.
void replace_with(Volume& volume, const fs::path& path,
                  const std::function<void(const fs::path&)>& make) {
  const fs::path temporary = concat(path.string(), temporary_suffix);
  try {
    make(temporary);
    volume.rename(temporary, path);
    volume.sync(folder_of(path), Volume::Reach::names);
  } catch (...) {
    quietly([&] { volume.remove(temporary); });
    throw;
  }
}

}  // namespace

void quietly(const std::function<void()>& clean_up) {
  try {
    clean_up();
  } catch (const Error&) {        // NOLINT(bugprone-empty-catch)
  } catch (const Interrupted&) {  // NOLINT(bugprone-empty-catch)
  }
}

std::size_t Volume::read(const Path& file, std::uint64_t offset, std::span<std::uint8_t> buffer) {
  return open(file, OpenMode::read)->read(offset, buffer);
}

void Volume::put(const Path& file, const std::vector<Bytes>& pieces) {
  replace_with(*this, file, [&](const fs::path& temporary) {
    const std::unique_ptr<OpenFile> opened = open(temporary, OpenMode::create);
    for (const Bytes piece : pieces) {
      write_all(*opened, piece);
    }
    opened->sync();
  });
}

File::File(fs::path path, Mode mode) : path_(std::move(path)) {
  const Location at = locate(path_);
  file_ = at.volume->open(at.path, mode);
}

void File::read_at(std::uint64_t offset, std::span<std::uint8_t> buffer) const {
  while (!buffer.empty()) {
    const std::size_t count = file_->read(offset, buffer);
    if (count == 0) {
      throw DataError("the file was cut short: it ends before byte ", offset + buffer.size());
    }
    offset += count;
    buffer = buffer.subspan(count);
  }
}

void File::write(Bytes bytes) { write_all(*file_, bytes); }

void File::write(const File& source) {
  std::vector<std::uint8_t> buffer(std::size_t{1} << 20);
  for (std::uint64_t done = 0, size = source.size(); done < size; done += buffer.size()) {
    check_interrupt();
    buffer.resize(std::min<std::uint64_t>(buffer.size(), size - done));
    with_place(source.path().string(), [&] { source.read_at(done, buffer); });
    write(buffer);
  }
}

void File::flush() {
  if (stores_) {
    file_->flush();
  }
}

void File::sync() {
  if (stores_) {
    file_->sync();
  }
}

File File::hand_over_storing() {
  File storing = *this;
  stores_ = false;
  return storing;
}

void File::lock() {
  while (!try_lock()) {
    check_interrupt();
    std::this_thread::sleep_for(poll_interval);
  }
}

void will_read_file(const fs::path& path) {
  quietly([&] {
    const Location at = locate(path);
    at.volume->will_read(at.path);
  });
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
  const Location at = locate(path);
  at.volume->put(at.path, pieces);
}

void replace_file(const fs::path& path, std::string_view text) {
  replace_file(path, std::vector<Bytes>{bytes_of(text)});
}

void rename_durably(const fs::path& from, const fs::path& to) {
  const Location at = locate(to);
  at.volume->rename(locate(from).path, at.path);
  at.volume->sync(folder_of(at.path), Volume::Reach::names);
}

void link_or_copy(const fs::path& from, const fs::path& to) {
  const Location source = locate(from);
  const Location at = locate(to);
  if (!at.volume->has_folders()) {
    return copy_object(source, *at.volume, at.path);
  }
  // Renaming a link onto another of the same file does nothing, and would leave both names.
  if (const std::uint64_t identity = status_of(from).identity;
      identity != 0 && identity == status_of(to).identity) {
    return at.volume->sync(folder_of(at.path), Volume::Reach::names);
  }
  replace_with(*at.volume, at.path, [&](const fs::path& temporary) {
    if (source.volume != at.volume || !at.volume->link(source.path, temporary)) {
      File copy(temporary, File::Mode::create);
      copy.write(File(from));
      copy.sync();
    }
  });
}

void create_folder(const fs::path& path, bool syncs) {  // NOLINT(misc-no-recursion)
  const Location at = locate(path);
  if (path.empty() || !at.volume->has_folders() || type_of(path) == fs::file_type::directory) {
    return;
  }
  create_folder(path.parent_path(), syncs);
  try {
    at.volume->make_folder(at.path);
  } catch (const IoError&) {
    if (type_of(path) != fs::file_type::directory) {  // Another process may have been quicker.
      throw;
    }
  }
  if (syncs) {
    at.volume->sync(folder_of(at.path), Volume::Reach::names);
  }
}

void sync_folder(const fs::path& path, Volume::Reach reach) {
  const Location at = locate(path);
  at.volume->sync(at.path, reach);
}

void visit_folder(const fs::path& path, const std::function<void(const FolderEntry&)>& visit) {
  const Location at = locate(path);
  at.volume->list(at.path, visit);
}

std::vector<FolderEntry> list_folder(const fs::path& path) {
  std::vector<FolderEntry> entries;
  visit_folder(path, [&](const FolderEntry& entry) { entries.push_back(entry); });
  std::ranges::sort(entries, {}, &FolderEntry::name);
  return entries;
}

void remove_quietly(const fs::path& path) {  // NOLINT(misc-no-recursion)
  quietly([&] {
    const Location at = locate(path);
    const FileStatus status = status_of(path);
    if (status.type == fs::file_type::directory && !status.is_link) {
      for (const FolderEntry& entry : list_folder(path)) {
        remove_quietly(path / entry.name);
      }
    }
    if (status.type != fs::file_type::not_found || status.is_link) {
      at.volume->remove(at.path);
    }
  });
}

void remove_if_empty(const fs::path& folder) {
  quietly([&] {
    const Location at = locate(folder);
    if (const FileStatus status = status_of(folder);
        status.type == fs::file_type::directory && !status.is_link) {
      at.volume->remove(at.path);
    }
  });
}

FileStatus status_of(const fs::path& path) {
  const Location at = locate(path);
  return at.volume->stat(at.path);
}

void check_present(const fs::path& path) {
  check_path(path);
  if (!is_present(path)) {
    throw IoError(make_error_code(std::errc::no_such_file_or_directory), path.string());
  }
}

}  // namespace stoker
