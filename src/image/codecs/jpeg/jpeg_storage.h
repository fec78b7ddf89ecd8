#pragma once

#include <memory>
#include <optional>

#include "image/codecs/decoder.h"

/// Readying JPEG files for crops.
namespace stoker::image {

/// What a file of this size may grow to. It leaves some of 6% for the record around it.
inline std::size_t grown_size(std::size_t size) { return size * 1058 / 1000; }

/// An image file with a tile index and the same pixels, or null if it is no JPEG or does not suit
/// one. The file has passed `validate`. With `may_rewrite`, one that is not baseline becomes so,
/// and only then can file and index together exceed `grown_size`.
std::shared_ptr<const ImageFile> indexed_jpeg(Bytes file, bool may_rewrite);

/// The same coefficients and metadata in one scan with the best Huffman tables, or nothing if they
/// cannot be written so.
std::optional<Array> rewrite_as_baseline(Bytes file);

}  // namespace stoker::image
