#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>

namespace stoker {

/// Where on the local disk a data set from object storage is kept. All processes that name one
/// folder share what is in it.
struct Cache {
  /// By default STOKER_CACHE_DIR, or else "stoker/objects" in the user's cache folder.
  std::filesystem::path folder = {};
  /// The most that its files take together. By default STOKER_CACHE_BYTES, or else half of the room
  /// that the disk has for it.
  std::optional<std::int64_t> max_bytes = {};
};

}  // namespace stoker
