#include <csetjmp>
#include <cstdio>  // jpeglib.h needs FILE and size_t.
#include <cstdlib>

#include <jpeglib.h>

#include "image/decoder.h"
#include "stoker/base/error.h"

namespace stoker::image {
namespace {

struct Encoder {
  Encoder() = default;
  Encoder(const Encoder&) = delete;
  Encoder& operator=(const Encoder&) = delete;
  ~Encoder() {
    jpeg_destroy_compress(&state);
    std::free(file);
  }

  /// An error leaves this by longjmp, so it must hold nothing that has a destructor.
  bool run(const Pixels& pixels, int quality) {
    state.err = jpeg_std_error(&errors);
    state.client_data = this;
    errors.error_exit = [](j_common_ptr failed) {
      std::longjmp(static_cast<Encoder*>(failed->client_data)->escape, 1);
    };
    if (setjmp(escape) != 0) {
      return false;
    }
    jpeg_create_compress(&state);
    jpeg_mem_dest(&state, &file, &size);
    state.image_width = pixels.size.width;
    state.image_height = pixels.size.height;
    state.input_components = pixels.channels;
    state.in_color_space = pixels.channels == 1 ? JCS_GRAYSCALE : JCS_RGB;
    jpeg_set_defaults(&state);
    jpeg_set_quality(&state, quality, TRUE);
    jpeg_start_compress(&state, TRUE);
    while (state.next_scanline < state.image_height) {
      auto* row = const_cast<std::uint8_t*>(pixels.at(0, static_cast<int>(state.next_scanline)));
      jpeg_write_scanlines(&state, &row, 1);
    }
    jpeg_finish_compress(&state);
    return true;
  }

  jpeg_compress_struct state{};
  jpeg_error_mgr errors{};
  std::jmp_buf escape{};
  unsigned char* file = nullptr;
  unsigned long size = 0;
};

}  // namespace

Array encode_jpeg(const Pixels& pixels, int quality) {
  Encoder encoder;
  if (!encoder.run(pixels, quality)) {
    throw DataError("JPEG cannot hold an image of ", pixels.size.height, " x ", pixels.size.width);
  }
  return Array::from_bytes(byte_type(encoder.size), encoder.file, encoder.size);
}

}  // namespace stoker::image
