#pragma once

#include <optional>

#include "io/writing/uploads.h"

namespace stoker {

/// The sole right to change a pack folder. Readers need none, since shards never change and the
/// manifest is replaced atomically.
///
/// On taking and on giving up the lock it removes the leftovers: the files of a writer that failed
/// or was killed, and the shards of a pack that was replaced.
class PackLock {
 public:
  /// Makes the folder if need be, and waits for any other writer. Refuses a path that holds
  /// anything but a pack, and a pack of a newer Stoker.
  explicit PackLock(fs::path folder);
  PackLock(const PackLock&) = delete;
  PackLock& operator=(const PackLock&) = delete;
  ~PackLock();

  /// What writes the shards of a pack in an object store, while the next is made. Else null.
  std::unique_ptr<Uploads> start_uploads() const;

 private:
  void open_lock_file();

  fs::path folder_;
  bool made_folder_;
  std::optional<File> file_;
};

/// Removes the leftovers, unless a writer is at work or the pack cannot be changed.
void tidy_pack(const fs::path& folder);

}  // namespace stoker
