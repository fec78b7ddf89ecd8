// Image files, and the tile index of a JPEG.
#include <map>

#include "fuzz/reading.h"
#include "fuzz/target.h"
#include "fuzz/writing.h"
#include "image/codecs/coefficients/coefficient_file.h"
#include "image/codecs/jpeg/jpeg_index.h"
#include "image/codecs/jpeg/jpeg_storage.h"
#include "image/codecs/plain_png.h"
#include "image/codecs/png_chunks.h"
#include "support/jpeg_writer.h"
#include "support/support.h"

namespace stoker::fuzz {
namespace {

using namespace std::string_literals;
using std::uint16_t;
using std::uint32_t;

void run_image(const std::string& input) { read_image({array_of(input), Kind::image}); }

/// Of 2 x 4 pixels. `tables` is the palette or the masks.
std::string bmp_file(int bits, int compression, const std::string& tables,
                     const std::string& pixels) {
  return concat(
      "BM", little<uint32_t>(0, 0, 54 + tables.size(), 40, 4, 2), little<uint16_t>(1, bits),
      little<uint32_t>(compression, 0, 0, 0, bits <= 8 ? tables.size() / 4 : 0, 0), tables, pixels);
}

Seeds bmp_seeds() {
  const std::string palette = noise_bytes(8);
  return {bmp_file(24, 0, "", noise_bytes(24)),
          bmp_file(1, 0, palette, noise_bytes(8)),
          bmp_file(16, 3, little<uint32_t>(0xF800, 0x7E0, 0x1F), noise_bytes(16)),
          bmp_file(8, 1, palette, "\4\1\0\0\0\3\1\0\1\0\0\1"s),
          bmp_file(4, 2, palette, "\2\x10\0\2\1\1\1\1\0\1"s),
          concat("BM", little<uint32_t>(0, 0, 26, 12), little<uint16_t>(1, 1, 1, 24), "abcd")};
}

Seeds pnm_seeds() {
  return {"P1\n# a comment\n2 2\n0 1 10\n",
          "P2 2 1 300\n7 300\n",
          "P3 1 1 255 1 2 3\n",
          "P4 9 1\nab",
          "P5 2 1 65535\nabcd",
          "P6 1 2 200\nabcdef"};
}

/// Of 4 x 4 pixels in one strip or tile, with any `tags` in place of the usual ones.
std::string tiff_file(std::map<int, int> tags, bool is_tiled = false) {
  const std::string pixels = noise_bytes(256);
  tags.insert({{256, 4}, {257, 4}, {258, 8}, {259, 1}, {262, 1}, {274, 6}, {277, 1}, {284, 1}});
  tags.insert({{is_tiled ? 324 : 273, 8}, {is_tiled ? 325 : 279, 256}});
  std::string file =
      concat("II*\0"s, little<uint32_t>(8 + pixels.size()), pixels, little<uint16_t>(tags.size()));
  for (const auto& [tag, value] : tags) {
    file += little<uint16_t>(tag, 3) + little<uint32_t>(1, value);
  }
  return file + little<uint32_t>(0);
}

/// Libraries read these, into memory that Stoker lays out.
Seeds tiff_and_gif_seeds() {
  return {tiff_file({}),
          tiff_file({{258, 2}, {262, 0}}),
          tiff_file({{258, 16}, {262, 2}, {277, 4}, {338, 1}}),
          tiff_file({{262, 5}, {277, 4}, {278, 4}}),
          tiff_file({{258, 32}, {277, 2}, {339, 3}}),
          tiff_file({{277, 5}}),
          tiff_file({{262, 6}, {277, 3}}),
          tiff_file({{322, 16}, {323, 16}}, true),
          "GIF89a\2\0\2\0\x80\0\0abcdef!\xF9\4\1\0\0\0\0,\0\0\0\0\1\0\1\0\0\2\2D\1\0;"s};
}

std::string jp2_box(std::string_view type, const std::string& contents) {
  return concat(big<uint32_t>(8 + contents.size()), type, contents);
}

/// Of 4 x 4 grey pixels, in one tile of one empty packet.
Seeds jpeg_2000_seeds() {
  const std::string codestream =
      concat(big<uint16_t>(0xFF4F, 0xFF51, 41, 0), big<uint32_t>(4, 4, 0, 0, 4, 4, 0, 0),
             big<std::uint8_t>(0, 1, 7, 1, 1),
             big<uint16_t>(0xFF52, 12, 0, 1, 0, 0x404, 1, 0xFF5C, 4, 0x4040),
             big<uint16_t>(0xFF90, 10, 0, 0, 15, 1, 0xFF93), "\0\xFF\xD9"s);
  const std::string header = jp2_box("ihdr", big<uint32_t>(4, 4) + big<uint16_t>(1, 0x707, 0)) +
                             jp2_box("colr", "\1\0\0\0\0\0\x11"s) +
                             jp2_box("cdef", big<uint16_t>(1, 0, 0, 1));
  return {codestream, jp2_box("jP  ", "\r\n\x87\n") + jp2_box("ftyp", "jp2 \0\0\0\0jp2 "s) +
                          jp2_box("jp2h", header) + jp2_box("jp2c", codestream)};
}

/// A chunk of this type holds rows that are yet to be compressed.
constexpr std::string_view rows_type = "rows";

std::string png_chunk(std::string_view type, std::string_view data) {
  const std::string body = concat(type, data);
  return big<uint32_t>(data.size()) + body + big<uint32_t>(crc_of(body));
}

std::string png_with(int bits, int color_type, const std::string& chunks, int row_size) {
  const std::string header = big<uint32_t>(4, 1) + big<std::uint8_t>(bits, color_type, 0, 0, 0);
  return concat(png_file().substr(0, 8), png_chunk("IHDR", header), chunks,
                png_chunk(rows_type, '\1' + noise_bytes(row_size)), png_chunk("IEND", ""));
}

Seeds png_seeds() {
  const std::string exif =
      "II*\0"s + little<uint32_t>(8) + little<uint16_t>(1, 0x112, 3) + little<uint32_t>(1, 7);
  return {png_file(),
          std::string(text_of(image::as_plain_png(bytes_of(png_file())).value().bytes())),
          png_with(8, 6, png_chunk("eXIf", exif), 16),
          png_with(16, 4, "", 16),
          png_with(8, 0, png_chunk("iTXt", "XML:com.adobe.xmp\0\0\0\0\0tiff:Orientation>6"s), 4),
          png_with(8, 0, png_chunk("tEXt", "Raw profile type exif\0\nexif\n4\n49492a00"s), 4),
          png_with(2, 3, png_chunk("PLTE", noise_bytes(12)), 1)};
}

std::string resealed_png(const std::string& input) {
  std::string file = input.substr(0, 8);
  std::size_t end = file.size();
  image::PngChunks chunks(bytes_of(input));
  while (const std::optional<image::PngChunk> chunk = chunks.next()) {
    const std::string_view data = text_of(chunk->data());
    file += chunk->type() == rows_type ? png_chunk("IDAT", deflated(data, Wrapper::zlib))
                                       : png_chunk(chunk->type(), data);
    end += chunk->bytes.size();
  }
  return file + input.substr(end);
}

void run_png(const std::string& input) {
  const image::ImageFile file(array_of(input.size() < 8 ? input : resealed_png(input)),
                              Kind::image);
  read_image(file);
  if (const std::optional<Array> plain = image::as_plain_png(file.bytes())) {
    expect(image::ImageFile(*plain, Kind::image).decode() == file.decode(),
           "a plain PNG has the pixels of its original");
  }
}

Seeds baseline_jpegs() {
  return {encode_jpeg(noise(17, 40, 3), {.orientation = 6}),
          encode_jpeg(noise(9, 40, 3), {.sampling_y = 1, .restart_interval = 2}),
          encode_jpeg(noise(16, 40, 1), {.sampling_x = 1, .sampling_y = 1})};
}

/// Empty if the file does not suit one. Unlike packing, it gives the smallest files an index too.
std::string tile_index_of(Bytes file) {
  image::JpegLibrary library;
  library.read_header(file);
  const std::optional<image::Scan> scan = image::Scan::of(library);
  return scan ? std::string(text_of(image::make_tile_index(*scan, 1 << 20))) : "";
}

Seeds jpeg_seeds() {
  Seeds seeds = baseline_jpegs();
  seeds.push_back(encode_jpeg(noise(16, 16, 3), {.progressive = true}));
  return seeds;
}

/// Does what packing does, which may only fail before the file has been validated.
void run_jpeg(const std::string& input) {
  const image::ImageFile file(array_of(input), Kind::image);
  if (image::format_of(file.bytes()) != "JPEG" || !is_small(file.open()->header())) {
    return;
  }
  const Array pixels = file.decode();
  try {
    if (const std::string index = tile_index_of(file.bytes()); !index.empty()) {
      expect(image::ImageFile(array_of(input), array_of(index)).decode() == pixels,
             "an index changes no pixel");
    } else if (const std::optional<Array> baseline = image::rewrite_as_baseline(file.bytes())) {
      tile_index_of(baseline->bytes());
    }
    if (const auto stored = image::CoefficientFile::of(file.bytes(), true)) {
      expect(image::ImageFile(array_of(text_of(stored->bytes())), Kind::image).decode() == pixels,
             "coefficients give a file with the same pixels back");
    }
  } catch (const Error& error) {
    expect(false, concat("a JPEG that decodes can be packed, but: ", error.what()));
  }
}

Seeds tile_index_seeds() {
  Seeds seeds = baseline_jpegs();
  for (std::string& seed : seeds) {
    seed = concat(tile_index_of(bytes_of(seed)), separator, seed);
  }
  return seeds;
}

void run_tile_index(const std::string& input) {
  const std::vector<std::string> parts = parts_of(input, 2);
  read_image({array_of(parts[1]), array_of(parts[0])});
}

}  // namespace

std::vector<Target> image_targets() {
  return {{"bmp", bmp_seeds, run_image},
          {"pnm", pnm_seeds, run_image},
          {"tiff_gif", tiff_and_gif_seeds, run_image},
          {"jpeg_2000", jpeg_2000_seeds, run_image},
          {"png", png_seeds, run_png},
          {"jpeg", jpeg_seeds, run_jpeg},
          {"tile_index", tile_index_seeds, run_tile_index}};
}

}  // namespace stoker::fuzz
