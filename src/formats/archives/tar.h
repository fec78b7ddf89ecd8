#pragma once

#include <functional>
#include <string>

#include "formats/records/records.h"

namespace stoker {

inline constexpr std::size_t tar_block_size = 512;

/// Whether a file's first block is the header of a tar member.
bool is_tar(Bytes start);

/// Calls `visit` with the name and the contents' place of each ordinary file in a ustar, GNU or pax
/// archive. Damage, links and sparse files are a DataError.
using VisitMember = std::function<void(const std::string& name, const Extent& contents)>;
void list_tar(const DataFiles& files, std::size_t file, const VisitMember& visit);

}  // namespace stoker
