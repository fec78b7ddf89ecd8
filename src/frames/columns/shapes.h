#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "frames/columns/cell_reader.h"

namespace stoker::frames {

/// An extent of which no cell has told anything, because all were null or empty.
inline constexpr std::int64_t unseen = -2;

/// For each column of lists or vectors, the extents that its cells agree in.
using SeenShapes = std::map<std::string, Extents>;

/// Of a part of a frame.
SeenShapes see_shapes(const ChunkStream& source);
/// Of all parts together, with unknown for what is unseen.
SeenShapes merge_shapes(const std::vector<SeenShapes>& parts);

}  // namespace stoker::frames
