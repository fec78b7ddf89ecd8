#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "image/codecs/decoder.h"
#include "image/codecs/jpeg/jpeg_library.h"

/// Readying JPEG files for crops.
namespace stoker::image {

/// What a file of this size may grow to. It leaves some of 6% for the record around it.
inline std::size_t grown_size(std::size_t size) { return size * 1058 / 1000; }

/// Below this many bytes, setting up the tables costs more than an index saves.
inline constexpr std::size_t least_jpeg_size = 4096;

/// Whether a JPEG file has one Huffman scan and its tables, and so needs no rewriting for an index.
bool is_baseline(Bytes file);

/// An image file with a tile index and the same pixels, or null if it is no JPEG or does not suit
/// one. The file has passed `validate`. With `may_rewrite`, one that is not baseline becomes so,
/// and only then can file and index together exceed `grown_size`.
std::shared_ptr<const ImageFile> indexed_jpeg(Bytes file, bool may_rewrite);

/// The same coefficients and metadata in one scan with the best Huffman tables, or nothing if they
/// cannot be written so.
std::optional<Array> rewrite_as_baseline(Bytes file);

/// Fills row `y` of a component's blocks, which are all zeros. Rows and columns go to whole MCUs.
using FillBlocks = std::function<void(int component, int y, std::span<JBLOCK> row)>;

/// The data of the Scan whose header the library has just read, with its tables and restarts and
/// with these coefficients; or nothing if libjpeg refuses.
std::optional<Array> write_scan(JpegLibrary& library, const FillBlocks& fill);

}  // namespace stoker::image
