#pragma once

#include <optional>

#include "base/file.h"

namespace stoker {

/// The sole right to change a pack folder. Readers need none, since shards never change and the
/// manifest is replaced atomically.
///
/// On taking and on giving up the lock it removes the shards that the manifest does not list:
/// those of a writer that failed or was killed, and those of a pack that was replaced.
class PackLock {
 public:
  /// Makes the folder if need be, and waits for any other writer. Refuses a path that holds
  /// anything but a pack.
  explicit PackLock(fs::path folder);
  PackLock(const PackLock&) = delete;
  PackLock& operator=(const PackLock&) = delete;
  ~PackLock();

 private:
  void remove_leftovers() const;

  fs::path folder_;
  bool made_folder_;
  std::optional<File> file_;
};

}  // namespace stoker
