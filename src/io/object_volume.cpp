// A disk's operations on top of a file system that has only whole files, as an object store has.
#include <algorithm>
#include <set>

#include "base/threads/fork.h"
#include "base/threads/host.h"
#include "io/volume.h"

namespace stoker {
namespace {

/// The files that this process has locked.
struct ObjectLocks {
  ForkSafeMutex mutex;
  std::set<fs::path> paths;
};

ObjectLocks& object_locks() {
  static auto* const locks = new ObjectLocks;
  return *locks;
}

std::string read_object(FileSystem& files, const fs::path& path, std::uint64_t size) {
  std::string contents(size, '\0');
  for (std::size_t done = 0, count = 0; done < size; done += count) {
    check_interrupt();
    count = files.read(path, done, memory_of(contents.data() + done, size - done));
    if (count == 0) {
      throw DataError(path.string(), ": expected ", size, " bytes, but the file ends after ", done);
    }
  }
  return contents;
}

class ObjectFile final : public OpenFile {
 public:
  ObjectFile(std::shared_ptr<FileSystem> files, fs::path path, OpenMode mode)
      : files_(std::move(files)), path_(std::move(path)), writes_(mode != OpenMode::read) {
    const FileStatus status = files_->stat(path_);
    const bool exists = status.type != fs::file_type::not_found;
    if (mode == (exists ? OpenMode::create_new : OpenMode::read)) {
      throw_cannot("open", path_,
                   exists ? std::errc::file_exists : std::errc::no_such_file_or_directory);
    }
    if (status.type == fs::file_type::directory) {
      throw_cannot("open", path_, std::errc::is_a_directory);
    }
    stored_size_ = status.size;
    if (mode == OpenMode::append && exists) {
      contents_ = read_object(*files_, path_, stored_size_);
    } else if (writes_) {
      files_->put(path_, {});
    }
  }
  ObjectFile(const ObjectFile&) = delete;
  ObjectFile& operator=(const ObjectFile&) = delete;
  ~ObjectFile() override {
    if (is_locked_) {
      const std::lock_guard lock(object_locks().mutex);
      object_locks().paths.erase(path_);
    }
  }

  std::uint64_t size() const override { return writes_ ? contents_.size() : stored_size_; }

  std::size_t read(std::uint64_t offset, std::span<std::uint8_t> buffer) const override {
    if (offset >= size()) {
      return 0;
    }
    return writes_ ? contents_.copy(reinterpret_cast<char*>(buffer.data()), buffer.size(), offset)
                   : files_->read(path_, offset, buffer);
  }

  std::size_t write(Bytes bytes) override {
    contents_ += text_of(bytes);
    has_changed_ = true;
    return bytes.size();
  }

  void truncate(std::uint64_t size) override {
    has_changed_ = has_changed_ || size != contents_.size();
    contents_.resize(size);
  }

  void flush() override {
    if (has_changed_) {
      files_->put(path_, {bytes_of(contents_)});
      has_changed_ = false;
    }
  }

  void sync() override { flush(); }

  bool try_lock() override {
    const std::lock_guard lock(object_locks().mutex);
    return is_locked_ = object_locks().paths.insert(path_).second;
  }

  bool is_still_at_path() const override {
    return files_->stat(path_).type == fs::file_type::regular;
  }

 private:
  std::shared_ptr<FileSystem> files_;
  fs::path path_;
  bool writes_;
  std::uint64_t stored_size_ = 0;
  std::string contents_;
  bool has_changed_ = false;
  bool is_locked_ = false;
};

class ObjectVolume final : public Volume {
 public:
  explicit ObjectVolume(std::shared_ptr<FileSystem> files) : files_(std::move(files)) {}

  FileStatus stat(const Path& path) override { return files_->stat(path); }
  std::size_t read(const Path& file, std::uint64_t offset,
                   std::span<std::uint8_t> buffer) override {
    return files_->read(file, offset, buffer);
  }
  void put(const Path& file, const std::vector<Bytes>& pieces) override {
    files_->put(file, pieces);
  }
  void list(const Path& folder, const std::function<void(const FolderEntry&)>& visit) override {
    files_->list(folder, visit);
  }
  void remove(const Path& file) override {
    if (stat(file).type == fs::file_type::regular) {
      files_->remove(file);
    }
  }

  std::unique_ptr<OpenFile> open(const Path& file, OpenMode mode) override {
    return std::make_unique<ObjectFile>(files_, file, mode);
  }

  /// Of a folder, at every moment one of the two is whole and unmarked.
  void rename(const Path& from, const Path& to) override {
    if (stat(from).type != fs::file_type::directory) {
      copy(from, to);
      return files_->remove(from);
    }
    std::vector<std::string> names;
    list(from, [&](const FolderEntry& entry) { names.push_back(entry.name); });
    std::erase(names, moving_mark);
    put(to / moving_mark, {});
    for (const std::string& name : names) {
      copy(from / name, to / name);
    }
    files_->remove(to / moving_mark);
    put(from / moving_mark, {});
    names.emplace_back(moving_mark);
    for (const std::string& name : names) {
      files_->remove(from / name);
    }
  }

  bool link(const Path& /*from*/, const Path& /*to*/) override { return false; }
  bool has_folders() const override { return false; }
  void make_folder(const Path& /*folder*/) override {}
  void sync(const Path& /*folder*/, Reach /*reach*/) override {}

 private:
  void copy(const Path& from, const Path& to) {
    const std::uint64_t size = open(from, OpenMode::read)->size();
    put(to, {bytes_of(read_object(*files_, from, size))});
  }

  std::shared_ptr<FileSystem> files_;
};

}  // namespace

std::shared_ptr<Volume> as_volume(const std::shared_ptr<FileSystem>& files) {
  const std::shared_ptr<Volume> volume = std::dynamic_pointer_cast<Volume>(files);
  return volume ? volume : std::make_shared<ObjectVolume>(files);
}

}  // namespace stoker
