#pragma once

// The reading half of a volume over an ObjectStore.

#include <memory>

#include "io/stores/object_store.h"
#include "io/volume.h"

namespace stoker {

/// A folder is there if any object is below it.
FileStatus stat_object(const std::shared_ptr<ObjectStore>& store, const fs::path& path);

void list_objects(const std::shared_ptr<ObjectStore>& store, const fs::path& folder,
                  const std::function<void(const FolderEntry&)>& visit);

/// For reading the version that is there now.
std::unique_ptr<OpenFile> open_object(const std::shared_ptr<ObjectStore>& store,
                                      const fs::path& path);

void will_read_object(const std::shared_ptr<ObjectStore>& store, const fs::path& path);

}  // namespace stoker
