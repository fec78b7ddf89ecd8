#pragma once

#include <memory>

#include "io/file.h"
#include "stoker/pack/pack.h"

namespace stoker {

/// The records that `info` describes. Unlike `open_pack`, it does not check that the shards are
/// whole.
std::shared_ptr<const Source> pack_source(const fs::path& folder, const PackInfo& info);

/// A flow over a pack's records. Each is checked against its checksums whenever it is read.
DataFlow open_pack(const fs::path& path);

/// Throws unless a shard's file is there, with the size that the manifest gives it.
void check_shard_size(const fs::path& folder, const ShardInfo& shard);

}  // namespace stoker
