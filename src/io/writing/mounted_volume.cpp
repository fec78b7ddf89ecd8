// A volume over the five methods of any FileSystem.
#include "io/read_only_file.h"
#include "io/writing/object_volume.h"

namespace stoker {
namespace {

class MountedFile final : public ReadOnlyFile {
 public:
  MountedFile(std::shared_ptr<FileSystem> files, fs::path path)
      : files_(std::move(files)), path_(std::move(path)), status_(files_->stat(path_)) {
    if (status_.type == fs::file_type::not_found) {
      throw_cannot("open", path_, std::errc::no_such_file_or_directory);
    }
    if (status_.type == fs::file_type::directory) {
      throw_cannot("open", path_, std::errc::is_a_directory);
    }
  }

  std::uint64_t size() const override { return status_.size; }
  std::size_t read(std::uint64_t offset, std::span<std::uint8_t> buffer) const override {
    return offset >= size() ? 0 : files_->read(path_, offset, buffer);
  }
  bool is_still_at_path() const override {
    return files_->stat(path_).type == fs::file_type::regular;
  }

 private:
  fs::path name() const override { return path_; }

  std::shared_ptr<FileSystem> files_;
  fs::path path_;
  FileStatus status_;
};

/// Keeps no other process out, and holds until the file is removed.
class MountedLock final : public ObjectLock {
 public:
  MountedLock(std::shared_ptr<FileSystem> files, fs::path path)
      : files_(std::move(files)), path_(std::move(path)) {}

  bool is_held() const override { return files_->stat(path_).type == fs::file_type::regular; }

 private:
  std::shared_ptr<FileSystem> files_;
  fs::path path_;
};

class MountedVolume final : public ObjectVolume {
 public:
  explicit MountedVolume(std::shared_ptr<FileSystem> files) : files_(std::move(files)) {}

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

  std::unique_ptr<OpenFile> open_to_read(const Path& file) override {
    return std::make_unique<MountedFile>(files_, file);
  }
  bool create(const Path& file) override {
    const bool is_new = stat(file).type == fs::file_type::not_found;
    if (is_new) {
      put(file, {});
    }
    return is_new;
  }
  std::shared_ptr<ObjectLock> try_lock(const Path& file) override {
    return std::make_shared<MountedLock>(files_, file);
  }
  bool link(const Path& /*from*/, const Path& /*to*/) override { return false; }

 private:
  std::shared_ptr<FileSystem> files_;
};

}  // namespace

std::shared_ptr<Volume> as_volume(const std::shared_ptr<FileSystem>& files) {
  const std::shared_ptr<Volume> volume = std::dynamic_pointer_cast<Volume>(files);
  return volume ? volume : std::make_shared<MountedVolume>(files);
}

}  // namespace stoker
