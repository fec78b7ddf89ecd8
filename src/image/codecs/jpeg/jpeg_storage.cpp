#include "image/codecs/jpeg/jpeg_storage.h"

#include <algorithm>

#include "image/codecs/jpeg/jpeg_index.h"

namespace stoker::image {
namespace {

/// In hundredths of the original file: what an index may take, and what it may if rewriting has
/// left no room for one.
constexpr std::size_t index_share = 5;
constexpr std::size_t tight_index_share = 2;

std::shared_ptr<const ImageFile> with_index(const Scan& scan, Bytes file,
                                            std::size_t original_size) {
  const std::size_t limit = grown_size(original_size);
  const std::size_t room = limit - std::min(limit, file.size());
  std::vector<std::uint8_t> index =
      make_tile_index(scan, std::min(room, original_size * index_share / 100));
  if (const std::size_t tight = original_size * tight_index_share / 100;
      index.empty() && room < tight) {
    index = make_tile_index(scan, tight);
  }
  return index.empty() ? nullptr
                       : std::make_shared<ImageFile>(array_of(text_of(file)), Array::of(index));
}

std::shared_ptr<const ImageFile> rewritten_with_index(Bytes file) {
  const std::optional<Array> baseline = rewrite_as_baseline(file);
  if (!baseline) {
    return nullptr;
  }
  JpegLibrary library;
  library.read_header(baseline->bytes());
  const std::optional<Scan> scan = Scan::of(library);
  auto indexed = scan ? with_index(*scan, baseline->bytes(), file.size()) : nullptr;
  // libjpeg smooths a progressive file that lacks its last scans, and would not its rewrite.
  return indexed && indexed->open()->raster().samples == open_jpeg(file)->raster().samples
             ? indexed
             : nullptr;
}

}  // namespace

bool is_baseline(Bytes file) {
  JpegLibrary library;
  library.read_header(file);
  return Scan::of(library).has_value();
}

std::shared_ptr<const ImageFile> indexed_jpeg(Bytes file, bool may_rewrite) {
  if (format_of(file) != "JPEG" || file.size() < least_jpeg_size) {
    return nullptr;
  }
  JpegLibrary library;
  library.read_header(file);
  if (const std::optional<Scan> scan = Scan::of(library)) {
    return with_index(*scan, file, file.size());
  }
  return may_rewrite ? rewritten_with_index(file) : nullptr;
}

}  // namespace stoker::image
