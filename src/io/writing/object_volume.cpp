#include "io/writing/object_volume.h"

#include <algorithm>
#include <set>
#include <utility>

#include "base/threads/fork.h"
#include "io/writing/spool.h"

namespace stoker {
namespace {

/// Keeps the rest of this process from locking a path.
class ProcessLock {
 public:
  explicit ProcessLock(fs::path path) : path_(std::move(path)) {
    const std::lock_guard lock(taken().mutex);
    is_held_ = taken().paths.insert(path_).second;
  }
  ProcessLock(const ProcessLock&) = delete;
  ProcessLock& operator=(const ProcessLock&) = delete;
  ~ProcessLock() {
    if (is_held_) {
      const std::lock_guard lock(taken().mutex);
      taken().paths.erase(path_);
    }
  }

  bool is_held() const { return is_held_; }

 private:
  struct Taken {
    ForkSafeMutex mutex;
    std::set<fs::path> paths;
  };

  static Taken& taken() {
    static auto* const all = new Taken;
    return *all;
  }

  fs::path path_;
  bool is_held_ = false;
};

class SpooledFile final : public OpenFile {
 public:
  SpooledFile(std::shared_ptr<ObjectVolume> volume, fs::path path, OpenMode mode)
      : volume_(std::move(volume)), path_(std::move(path)) {
    if (mode == OpenMode::append) {
      load();
    } else if (mode == OpenMode::create) {
      volume_->put(path_, {});
    } else if (!volume_->create(path_)) {
      throw_cannot("open", path_, std::errc::file_exists);
    }
  }

  std::uint64_t size() const override {
    const std::lock_guard lock(mutex_);
    return contents_.size();
  }

  std::size_t read(std::uint64_t offset, std::span<std::uint8_t> buffer) const override {
    const std::lock_guard lock(mutex_);
    const Spool::View all = contents_.view();
    const Bytes rest = all.bytes.subspan(std::min<std::uint64_t>(offset, all.bytes.size()));
    const std::size_t count = std::min(buffer.size(), rest.size());
    std::ranges::copy(rest.first(count), buffer.begin());
    return count;
  }

  std::size_t write(Bytes bytes) override {
    const std::lock_guard lock(mutex_);
    with_place(path_.native(), [&] { contents_.write(bytes); });
    ++changes_;
    return bytes.size();
  }

  void truncate(std::uint64_t size) override {
    const std::scoped_lock lock(flushing_, mutex_);
    changes_ += size < contents_.size() ? 1 : 0;
    contents_.truncate(size);
  }

  void flush() override {
    const std::lock_guard only_one(flushing_);
    std::unique_lock lock(mutex_);
    if (const std::uint64_t changes = changes_; changes != stored_changes_) {
      const Spool::View all = contents_.view();
      lock.unlock();
      volume_->put(path_, {all.bytes});
      stored_changes_ = changes;
    }
  }

  void sync() override { flush(); }

  bool try_lock() override {
    auto in_process = std::make_unique<ProcessLock>(path_);
    if (!in_process->is_held() || !(lock_ = volume_->try_lock(path_))) {
      return false;
    }
    in_process_ = std::move(in_process);
    if (changes_ == stored_changes_) {
      load();  // Whoever had the lock may have written to the file meanwhile.
    }
    return true;
  }

  bool has_taken_over() const override { return lock_ && lock_->has_taken_over(); }

  bool is_still_at_path() const override {
    return lock_ ? lock_->is_held() : volume_->stat(path_).type == fs::file_type::regular;
  }

 private:
  void load() {
    contents_.truncate(0);
    try {
      contents_.write(*volume_->open_to_read(path_), path_);
    } catch (const IoError& error) {
      if (error.code() != std::errc::no_such_file_or_directory) {
        throw;
      }
      if (!volume_->create(path_)) {  // Another process was quicker.
        contents_.write(*volume_->open_to_read(path_), path_);
      }
    }
  }

  std::shared_ptr<ObjectVolume> volume_;
  fs::path path_;
  /// For the contents and their count of changes. It is never held during a request.
  mutable std::mutex mutex_;
  Spool contents_;
  std::uint64_t changes_ = 0;
  std::mutex flushing_;
  std::uint64_t stored_changes_ = 0;
  std::unique_ptr<ProcessLock> in_process_;
  std::shared_ptr<ObjectLock> lock_;
};

}  // namespace

std::unique_ptr<OpenFile> ObjectVolume::open(const Path& file, OpenMode mode) {
  if (mode == OpenMode::read) {
    return open_to_read(file);
  }
  return std::make_unique<SpooledFile>(shared_from_this(), file, mode);
}

// Of a folder, at every moment one of the two is whole.
void ObjectVolume::rename(const Path& from, const Path& to) {
  std::vector<std::pair<Path, Path>> moves;
  if (stat(from).type == fs::file_type::directory) {
    list(from,
         [&](const FolderEntry& file) { moves.emplace_back(from / file.name, to / file.name); });
    std::ranges::sort(moves);
  } else {
    moves.emplace_back(from, to);
  }
  for (const auto& [source, target] : moves) {
    copy_object({shared_from_this(), source}, *this, target);
  }
  for (const auto& [source, target] : moves) {
    remove(source);
  }
}

void copy_object(const Location& from, Volume& volume, const fs::path& to) {
  if (from.volume.get() != &volume || !volume.link(from.path, to)) {
    Spool contents;
    contents.write(*from.volume->open(from.path, OpenMode::read), from.path);
    volume.put(to, {contents.view().bytes});
  }
}

}  // namespace stoker
