#pragma once

#include <cstdint>
#include <vector>

#include "formats/registry.h"

namespace stoker {

enum class ShardFormat : std::uint8_t { none, tfrecord, tar };

struct Shards {
  ShardFormat format = ShardFormat::none;
  /// By name, with numbers in the order of their values.
  std::vector<fs::path> files = {};
};

/// A file that is a shard, plain or gzip, or the shards in a folder. A folder that also holds
/// samples or other folders has none: an archive there is only what they came out of.
/// Throws DataError if shards do not belong together, as those for training and testing do not.
const Shards& shards_of(const Candidate& candidate);

template <ShardFormat Wanted>
bool has_shards(const Candidate& candidate) {
  return shards_of(candidate).format == Wanted;
}

/// A file itself, whatever it holds. Throws DataError for a folder without such shards.
const std::vector<fs::path>& shard_files(const Candidate& candidate, ShardFormat format);

/// For a folder that is being read as loose files, although these of its files may be shards.
void warn_of_shards(const fs::path& folder, const std::vector<std::string>& names);

}  // namespace stoker
