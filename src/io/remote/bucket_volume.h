#pragma once

#include <memory>

#include "io/stores/object_store.h"
#include "io/volume.h"

namespace stoker {

/// A store as a volume, to be given to `mount`.
std::shared_ptr<Volume> bucket_volume(std::shared_ptr<ObjectStore> store);

/// Whether it is such a one, which other processes can reach too.
bool is_bucket(const Volume& volume);

}  // namespace stoker
