#include "support/jpeg_writer.h"

#include <cstdio>  // jpeglib.h needs FILE and size_t.
#include <cstdlib>

#include <jpeglib.h>

#include "base/encoding/bytes.h"

namespace stoker {

std::string encode_jpeg(const Array& pixels, const JpegOptions& options) {
  using namespace std::string_literals;
  jpeg_compress_struct state{};
  jpeg_error_mgr errors{};
  state.err = jpeg_std_error(&errors);
  errors.output_message = [](j_common_ptr /*state*/) {};
  jpeg_create_compress(&state);
  unsigned char* buffer = nullptr;
  unsigned long size = 0;
  jpeg_mem_dest(&state, &buffer, &size);
  state.image_height = pixels.shape()[0];
  state.image_width = pixels.shape()[1];
  state.input_components = static_cast<int>(pixels.shape()[2]);
  state.in_color_space = state.input_components == 1 ? JCS_GRAYSCALE : JCS_RGB;
  jpeg_set_defaults(&state);
  state.comp_info[0].h_samp_factor = options.sampling_x;
  state.comp_info[0].v_samp_factor = options.sampling_y;
  state.comp_info[1].h_samp_factor = options.blue_x;
  state.comp_info[1].v_samp_factor = options.blue_y;
  jpeg_set_quality(&state, options.quality, FALSE);
  state.optimize_coding = options.optimize ? TRUE : FALSE;
  state.arith_code = options.arithmetic ? TRUE : FALSE;
  state.restart_interval = options.restart_interval;
  if (options.progressive) {
    jpeg_simple_progression(&state);
  }
  jpeg_start_compress(&state, TRUE);
  if (options.orientation != 0) {
    const std::string exif = "Exif\0\0MM\0*\0\0\0\x08\0\x01\x01\x12\0\x03\0\0\0\x01\0"s +
                             static_cast<char>(options.orientation) + std::string(6, '\0');
    jpeg_write_marker(&state, JPEG_APP0 + 1, bytes_of(exif).data(), exif.size());
  }
  while (state.next_scanline < state.image_height) {
    JSAMPROW row = pixels.row(state.next_scanline).data();
    jpeg_write_scanlines(&state, &row, 1);
  }
  jpeg_finish_compress(&state);
  std::string file(text_of({buffer, size}));
  jpeg_destroy_compress(&state);
  std::free(buffer);
  return file;
}

}  // namespace stoker
