#pragma once

#include <cstdint>
#include <vector>

#include "formats/registry.h"

namespace stoker {

enum class ShardFormat : std::uint8_t { none, tfrecord, tar };

/// Of a file, plain or compressed, or of the shards in a folder and in the folders of its splits. A
/// folder that also holds samples or other folders has none: an archive there may be only what
/// they came out of.
ShardFormat shard_format_of(const Candidate& candidate);

template <ShardFormat Wanted>
bool has_shards(const Candidate& candidate) {
  return shard_format_of(candidate) == Wanted;
}

/// The files that were given, whatever they hold, or a folder's shards of one split in natural
/// order. Throws if there are none, if a split has to be chosen, or if a shard is missing.
std::vector<fs::path> shard_files(const Candidate& candidate, ShardFormat format);

/// For a folder that would be read as loose files. Throws DataError if these other files of it are
/// shards, since either may be meant.
void refuse_shards_beside(const fs::path& folder, const std::vector<std::string>& names);

}  // namespace stoker
