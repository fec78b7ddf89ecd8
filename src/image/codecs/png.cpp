#include <spng.h>

#include <array>
#include <cstdlib>
#include <new>

#include "base/memory/recycling.h"
#include "image/codecs/decoder.h"
#include "image/codecs/plain_png.h"
#include "image/codecs/png_chunks.h"
#include "image/codecs/png_orientation.h"
#include "stoker/base/error.h"
#include "stoker/image/codec.h"

namespace stoker::image {
namespace {

using PngContext = std::unique_ptr<spng_ctx, void (*)(spng_ctx*)>;

PngContext new_context(int flags) {
  PngContext context(spng_ctx_new(flags), spng_ctx_free);
  if (!context) {
    throw std::bad_alloc();
  }
  return context;
}

void check(int code, std::string_view trouble = "damaged PNG") {
  if (code != SPNG_OK) {
    throw DataError(trouble, ": ",
                    code == SPNG_IO_EOF ? "the file is truncated" : spng_strerror(code));
  }
}

class PngDecoder final : public Decoder {
 public:
  explicit PngDecoder(Bytes file) : file_(file), context_(new_context(0)) {
    constexpr std::size_t best_deflate_ratio = 1032;
    check(spng_set_png_buffer(context_.get(), file.data(), file.size()));
    check(spng_get_ihdr(context_.get(), &stored_));
    const Size size = checked_size(stored_.height, stored_.width);
    check(spng_decoded_image_size(context_.get(), SPNG_FMT_PNG, &stored_bytes_));
    if (stored_bytes_ / best_deflate_ratio > file.size()) {
      throw_truncated("PNG");
    }
    header_ = {size, (stored_.color_type & has_color) == 0, png_orientation(file),
               level_type(stored_.bit_depth)};
  }

  Header header() const override { return header_; }

  Raster raster() override {
    const bool is_indexed = stored_.color_type == SPNG_COLOR_TYPE_INDEXED;
    const int channels =
        (header_.grey || is_indexed ? 1 : 3) + ((stored_.color_type & has_alpha) != 0 ? 1 : 0);
    Raster result(header_.size, channels, stored_.bit_depth);
    std::vector<std::uint8_t> packed(stored_.bit_depth < 8 ? stored_bytes_ : 0);
    decode_into(packed.empty() ? result.row(0) : packed.data(), stored_bytes_, SPNG_FMT_PNG);
    for (int y = 0; !packed.empty() && y < header_.size.height; ++y) {
      unpack_bits(&packed[y * (stored_bytes_ / stored_.height)], stored_.bit_depth,
                  header_.size.width, result.row(y));
    }
    if (is_indexed) {
      spng_plte palette{};
      check(spng_get_plte(context_.get(), &palette));
      for (const spng_plte_entry& entry : std::span(palette.entries, palette.n_entries)) {
        result.palette.push_back({entry.red, entry.green, entry.blue});
      }
    }
    return result;
  }

  // The rows are one compressed stream with one checksum, so all are decoded.
  Pixels decode(const Rect& region) override {
    thread_local Scratch<std::uint8_t> scratch;
    const std::ptrdiff_t stride = std::ptrdiff_t{header_.size.width} * 3;
    const std::size_t size = stride * header_.size.height;
    std::uint8_t* pixels = scratch.get(size);
    decode_into(pixels, size, SPNG_FMT_RGB8);
    return Pixels{pixels, header_.size, 3, stride}.part(region);
  }

 private:
  // The bits of a colour type.
  static constexpr int has_color = 2;
  static constexpr int has_alpha = 4;

  void decode_into(std::uint8_t* output, std::size_t size, spng_format format) {
    // libspng would allocate what a chunk claims to hold, up to 2 GB, before it finds the end.
    for (PngChunks chunks(file_); !chunks.is_at("IDAT");) {
      if (!chunks.next()) {
        throw_truncated("PNG");
      }
    }
    check(spng_decode_image(context_.get(), output, size, format, 0));
  }

  Bytes file_;
  PngContext context_;
  spng_ihdr stored_{};
  std::size_t stored_bytes_ = 0;
  Header header_;
};

/// It allocates nothing, unless it is asked for the raster.
class PlainPngDecoder final : public Decoder {
 public:
  PlainPngDecoder(Bytes file, const Pixels& pixels) : file_(file), pixels_(pixels) {}

  static void* operator new(std::size_t size) { return take_block(size); }
  static void operator delete(void* block) { give_back_block(block, sizeof(PlainPngDecoder)); }

  Header header() const override {
    return {pixels_.size, pixels_.channels < 3, png_orientation(file_)};
  }
  Raster raster() override { return PngDecoder(file_).raster(); }
  Pixels decode(const Rect& region) override { return pixels_.part(region); }

 private:
  Bytes file_;
  Pixels pixels_;
};

}  // namespace

std::unique_ptr<Decoder> open_png(Bytes file) {
  if (const std::optional<Pixels> pixels = plain_png_pixels(file)) {
    return std::make_unique<PlainPngDecoder>(file, *pixels);
  }
  return std::make_unique<PngDecoder>(file);
}

std::string encode_png(const Array& pixels) {
  constexpr std::string_view trouble = "cannot encode a PNG";
  constexpr std::array<std::uint8_t, max_channels> color_types = {
      SPNG_COLOR_TYPE_GRAYSCALE, SPNG_COLOR_TYPE_GRAYSCALE_ALPHA, SPNG_COLOR_TYPE_TRUECOLOR,
      SPNG_COLOR_TYPE_TRUECOLOR_ALPHA};
  const Raster image(as_image(pixels));
  if (!has_levels(pixels.dtype()) || image.channels() > max_channels) {
    throw DataError("a PNG must be uint8 or uint16, with 1 to 4 channels, not ", pixels.type());
  }
  spng_ihdr header{};
  header.width = image.size().width;
  header.height = image.size().height;
  header.bit_depth = 8 * size_of(pixels.dtype());
  header.color_type = color_types[image.channels() - 1];

  const PngContext context = new_context(SPNG_CTX_ENCODER);
  check(spng_set_option(context.get(), SPNG_ENCODE_TO_BUFFER, 1), trouble);
  check(spng_set_ihdr(context.get(), &header), trouble);
  check(spng_encode_image(context.get(), pixels.data(), pixels.bytes().size(), SPNG_FMT_PNG,
                          SPNG_ENCODE_FINALIZE),
        trouble);
  std::size_t size = 0;
  int code = SPNG_OK;
  const std::unique_ptr<void, void (*)(void*)> file(
      spng_get_png_buffer(context.get(), &size, &code), std::free);
  check(code, trouble);
  return {static_cast<const char*>(file.get()), size};
}

}  // namespace stoker::image
