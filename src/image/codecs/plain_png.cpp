#include "image/codecs/plain_png.h"

#include <zlib.h>

#include <algorithm>
#include <array>
#include <vector>

#include "base/lists.h"
#include "image/codecs/decoder.h"
#include "image/codecs/png_chunks.h"

namespace stoker::image {
namespace {

constexpr std::uint64_t max_plain_pixels = 64 * 64;
constexpr std::size_t png_checksum_size = 4;

/// How the rows of a plain PNG lie in its one IDAT chunk: each starts with a filter type of 0.
struct PlainLayout {
  std::size_t stride() const { return 1 + static_cast<std::size_t>(size.width) * channels; }
  std::size_t rows_size() const { return stride() * size.height; }

  /// The zlib header, and that of a last block which is stored.
  std::array<std::uint8_t, 7> preamble() const {
    const auto low = static_cast<std::uint8_t>(rows_size());
    const auto high = static_cast<std::uint8_t>(rows_size() >> 8);
    return {0x78,
            0x01,
            0x01,
            low,
            high,
            static_cast<std::uint8_t>(~low),
            static_cast<std::uint8_t>(~high)};
  }

  Size size;
  int channels;
};

std::uint32_t crc_of(Bytes bytes) { return crc32_z(0, bytes.data(), bytes.size()); }

bool is_intact(const PngChunk& chunk) {
  return crc_of(chunk.bytes.subspan(4, 4 + chunk.data().size())) ==
         load_big_endian(chunk.bytes.last(png_checksum_size));
}

/// Takes the first chunk. Nothing unless the image could be plain.
std::optional<PlainLayout> read_plain_layout(PngChunks& chunks) {
  constexpr std::array<int, 7> channels_by_color_type = {1, 0, 3, 0, 2, 0, 4};
  const std::optional<PngChunk> header = chunks.next();
  if (!header || header->type() != "IHDR" || header->data().size() != 13) {
    return std::nullopt;
  }
  const Bytes data = header->data();
  const std::uint64_t width = load_big_endian(data.first(4));
  const std::uint64_t height = load_big_endian(data.subspan(4, 4));
  const int channels =
      data[9] < channels_by_color_type.size() ? channels_by_color_type[data[9]] : 0;
  const bool has_usual_methods = load_big_endian(data.last(3)) == 0;
  if (width * height == 0 || width * height > max_plain_pixels || data[8] != 8 || channels == 0 ||
      !has_usual_methods || !is_intact(*header)) {
    return std::nullopt;
  }
  return PlainLayout{{static_cast<int>(height), static_cast<int>(width)}, channels};
}

/// Goes past the chunks that a decoder may ignore, whose type starts in lower case.
std::optional<PngChunk> next_critical(PngChunks& chunks) {
  std::optional<PngChunk> chunk = chunks.next();
  while (chunk && chunk->type()[0] >= 'a' && chunk->type()[0] <= 'z') {
    chunk = chunks.next();
  }
  return chunk;
}

void append_big_endian(std::uint32_t value, std::vector<std::uint8_t>& output) {
  for (int shift = 24; shift >= 0; shift -= 8) {
    output.push_back(static_cast<std::uint8_t>(value >> shift));
  }
}

void append_plain_chunk(const PlainLayout& layout, const Raster& raster,
                        std::vector<std::uint8_t>& output) {
  append_big_endian(layout.preamble().size() + layout.rows_size() + png_checksum_size, output);
  const std::size_t type_start = output.size();
  append_all(output, bytes_of("IDAT"));
  append_all(output, layout.preamble());
  for (int y = 0; y < layout.size.height; ++y) {
    output.push_back(0);
    append_all(output, Bytes{raster.row(y), layout.stride() - 1});
  }
  const Bytes rows = Bytes(output).last(layout.rows_size());
  append_big_endian(adler32_z(1, rows.data(), rows.size()), output);
  append_big_endian(crc_of(Bytes(output).subspan(type_start)), output);
}

}  // namespace

std::optional<Pixels> plain_png_pixels(Bytes file) {
  PngChunks chunks(file);
  const std::optional<PlainLayout> layout = read_plain_layout(chunks);
  const std::optional<PngChunk> chunk = layout ? next_critical(chunks) : std::nullopt;
  if (!layout || !chunk || chunk->type() != "IDAT") {
    return std::nullopt;
  }
  const auto preamble = layout->preamble();
  const Bytes data = chunk->data();
  if (data.size() != preamble.size() + layout->rows_size() + png_checksum_size ||
      !std::ranges::equal(data.first(preamble.size()), preamble) || !is_intact(*chunk)) {
    return std::nullopt;
  }
  const Bytes rows = data.subspan(preamble.size(), layout->rows_size());
  for (std::size_t start = 0; start < rows.size(); start += layout->stride()) {
    if (rows[start] != 0) {
      return std::nullopt;
    }
  }
  return Pixels{rows.data() + 1, layout->size, layout->channels,
                static_cast<std::ptrdiff_t>(layout->stride())};
}

std::optional<Array> as_plain_png(Bytes file) {
  if (format_of(file) != "PNG" || plain_png_pixels(file)) {
    return std::nullopt;
  }
  PngChunks chunks(file);
  const std::optional<PlainLayout> layout = read_plain_layout(chunks);
  std::optional<PngChunk> chunk = layout ? next_critical(chunks) : std::nullopt;
  if (!layout || !chunk || chunk->type() != "IDAT") {
    return std::nullopt;
  }
  std::vector<std::uint8_t> output(file.data(), chunk->bytes.data());
  append_plain_chunk(*layout, open_png(file)->raster(), output);
  Bytes rest;
  for (; chunk && chunk->type() == "IDAT"; chunk = chunks.next()) {
    rest = file.subspan(chunk->bytes.data() - file.data() + chunk->bytes.size());
  }
  append_all(output, rest);
  return Array::of(output);
}

}  // namespace stoker::image
