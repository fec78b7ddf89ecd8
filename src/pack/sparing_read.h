#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "io/file.h"
#include "stoker/pack/pack.h"

/// Reading a record without its JPEG coefficients, so that a crop fetches only its own bands.
namespace stoker {

/// Below this size, one read of everything is as quick as one for each band.
inline constexpr std::uint64_t least_bytes_for_bands = 256 << 10;

/// Whether a pack has such images, and lies where a read costs no request.
bool suits_sparing_reads(const fs::path& folder, const std::vector<FieldInfo>& fields);

/// As `decode_record`, for the record at `begin` in a shard. `record` has its size and is not
/// filled yet. The sample's images keep the file open.
Sample read_sparingly(const std::shared_ptr<const File>& shard, std::uint64_t begin,
                      const Array& record, const std::vector<FieldInfo>& fields,
                      std::uint64_t number);

}  // namespace stoker
