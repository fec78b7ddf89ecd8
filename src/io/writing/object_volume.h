#pragma once

#include <memory>

#include "io/volume.h"

namespace stoker {

/// What keeps others from locking a file of an ObjectVolume, for as long as it lives.
class ObjectLock {
 public:
  virtual ~ObjectLock() = default;
  virtual bool is_held() const = 0;
  /// See `File::has_taken_over`.
  virtual bool has_taken_over() const { return false; }
};

/// A disk's operations on top of a store that has only whole files. A file that is open for writing
/// is spooled, and all of it is put at each flush, which another thread may do while it grows.
/// Renaming copies, file by file.
class ObjectVolume : public Volume, public std::enable_shared_from_this<ObjectVolume> {
 public:
  virtual std::unique_ptr<OpenFile> open_to_read(const Path& file) = 0;
  /// Makes an empty file, or returns false if there is one.
  virtual bool create(const Path& file) = 0;
  /// Null if another process has the lock. No other part of this one has.
  virtual std::shared_ptr<ObjectLock> try_lock(const Path& file) = 0;
  void put(const Path& file, const std::vector<Bytes>& pieces) override = 0;

  std::unique_ptr<OpenFile> open(const Path& file, OpenMode mode) final;
  void rename(const Path& from, const Path& to) final;
  bool has_folders() const final { return false; }
  void make_folder(const Path& /*folder*/) final {}
  void sync(const Path& /*folder*/, Reach /*reach*/) final {}
};

/// Copies a file into a volume without folders, straight under its name.
void copy_object(const Location& from, Volume& volume, const fs::path& to);

}  // namespace stoker
