#include <spng.h>

#include <array>
#include <cstdlib>
#include <new>

#include "image/decoder.h"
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

/// Palettes are looked up, 16-bit levels keep their high byte, and alpha is dropped.
class PngDecoder final : public Decoder {
 public:
  explicit PngDecoder(Bytes file) : context_(new_context(0)) {
    check(spng_set_png_buffer(context_.get(), file.data(), file.size()));
    spng_ihdr stored{};
    check(spng_get_ihdr(context_.get(), &stored));
    check_size(stored.height, stored.width);
    header_.size = {static_cast<int>(stored.height), static_cast<int>(stored.width)};
    header_.grey = stored.color_type == SPNG_COLOR_TYPE_GRAYSCALE ||
                   stored.color_type == SPNG_COLOR_TYPE_GRAYSCALE_ALPHA;
    spng_exif exif{};
    if (const int code = spng_get_exif(context_.get(), &exif); code != SPNG_ECHUNKAVAIL) {
      check(code);
      header_.orientation = Orientation::from_exif(bytes_of({exif.data, exif.length}));
    }
  }

  Header header() const override { return header_; }

  // The rows are one compressed stream with one checksum, so all are decoded.
  Pixels decode(const Rect& region) override {
    thread_local Scratch<std::uint8_t> scratch;
    const std::ptrdiff_t stride = std::ptrdiff_t{header_.size.width} * 3;
    const std::size_t size = stride * header_.size.height;
    std::uint8_t* pixels = scratch.get(size);
    check(spng_decode_image(context_.get(), pixels, size, SPNG_FMT_RGB8, 0));
    return Pixels{pixels, header_.size, 3, stride}.part(region);
  }

 private:
  PngContext context_;
  Header header_;
};

}  // namespace

std::unique_ptr<Decoder> open_png(Bytes file) { return std::make_unique<PngDecoder>(file); }

std::string encode_png(const Array& pixels) {
  constexpr std::string_view trouble = "cannot encode a PNG";
  constexpr std::array<std::uint8_t, max_channels> color_types = {
      SPNG_COLOR_TYPE_GRAYSCALE, SPNG_COLOR_TYPE_GRAYSCALE_ALPHA, SPNG_COLOR_TYPE_TRUECOLOR,
      SPNG_COLOR_TYPE_TRUECOLOR_ALPHA};
  const Pixels image = pixels_of(pixels);
  spng_ihdr header{};
  header.width = image.size.width;
  header.height = image.size.height;
  header.bit_depth = 8;
  header.color_type = color_types[image.channels - 1];

  const PngContext context = new_context(SPNG_CTX_ENCODER);
  check(spng_set_option(context.get(), SPNG_ENCODE_TO_BUFFER, 1), trouble);
  check(spng_set_ihdr(context.get(), &header), trouble);
  check(spng_encode_image(context.get(), image.data, pixels.bytes().size(), SPNG_FMT_PNG,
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
