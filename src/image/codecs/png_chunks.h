#pragma once

#include <optional>
#include <string_view>

#include "base/encoding/bytes.h"

namespace stoker::image {

struct PngChunk {
  /// The bytes of its length, type and checksum.
  static constexpr std::size_t frame_size = 12;

  std::string_view type() const { return text_of(bytes.subspan(4, 4)); }
  Bytes data() const { return bytes.subspan(8, bytes.size() - frame_size); }

  /// With its frame.
  Bytes bytes;
};

/// Goes through the chunks of a file that has a PNG's signature.
class PngChunks {
 public:
  explicit PngChunks(Bytes file) : rest_(file.subspan(signature_size)) {}

  /// Nothing from IEND on, or from a chunk that is cut short.
  std::optional<PngChunk> next() {
    if (rest_.size() < PngChunk::frame_size) {
      return std::nullopt;
    }
    const std::size_t size = PngChunk::frame_size + load_big_endian(rest_.first(4));
    if (size > rest_.size() || PngChunk{rest_}.type() == "IEND") {
      return std::nullopt;
    }
    const PngChunk chunk{rest_.first(size)};
    rest_ = rest_.subspan(size);
    return chunk;
  }

  /// Whether the next chunk is of this type, whole or not.
  bool is_at(std::string_view type) const {
    return rest_.size() >= PngChunk::frame_size && PngChunk{rest_}.type() == type;
  }

 private:
  static constexpr std::size_t signature_size = 8;

  Bytes rest_;
};

}  // namespace stoker::image
