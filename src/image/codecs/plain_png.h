#pragma once

#include <optional>

#include "base/encoding/bytes.h"
#include "image/pixels.h"

/// A plain PNG has 8-bit grey or RGB levels, perhaps with alpha, that are neither filtered nor
/// compressed. Any reader takes it, and ours finds the pixels where they lie. For a tiny image,
/// inflating costs ten times as much as all else that loading does.
namespace stoker::image {

/// The pixels within a PNG file, if it is plain and their checksum matches.
std::optional<Pixels> plain_png_pixels(Bytes file);

/// The same image as a plain PNG, with all its other chunks, if `file` is a compressed PNG of such
/// levels and of at most 64 x 64 pixels in all. Throws DataError if it is damaged.
std::optional<Array> as_plain_png(Bytes file);

}  // namespace stoker::image
