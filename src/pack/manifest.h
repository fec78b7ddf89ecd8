#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "io/file.h"
#include "stoker/pack/pack.h"

namespace stoker {

/// One call of `pack` that added records. It lets a later call see that it has nothing to do.
struct PackedSource {
  /// `Source::stamp`, or empty.
  std::string stamp;
  /// A checksum of the samples and class names.
  std::string contents;
  /// A checksum of the first sample, by which an append notices that it overlaps this source.
  std::string first;
  std::int64_t records = 0;
  std::vector<std::string> skipped;
  /// The fields that it was asked to compress, sorted.
  std::vector<std::string> compress;
  /// `StoreImages::options_text`.
  std::string images;
};

struct Manifest {
  PackInfo info;
  std::vector<PackedSource> sources;
};

/// Whether this is a pack, whole or not, as opposed to someone's own folder.
bool is_pack_folder(const fs::path& folder);
bool has_manifest(const fs::path& folder);

/// Throws DataError if the pack is unfinished, or its manifest damaged or too new.
Manifest read_manifest(const fs::path& folder);

/// Replaces the manifest atomically. This is the moment at which a pack changes. A `revision` is
/// only there to make the file differ.
void write_manifest(const fs::path& folder, const Manifest& manifest,
                    const std::string& revision = {});

[[noreturn]] void throw_different_pack(const fs::path& folder, const Manifest& manifest);

/// Whether `name` is one that a shard, finished or not, can have.
bool is_shard_name(std::string_view name);

}  // namespace stoker
