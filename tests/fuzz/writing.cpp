#include "fuzz/writing.h"

#define ZLIB_CONST
#include <zlib.h>

#include "formats/arrays/npy.h"
#include "support/support.h"

namespace stoker::fuzz {

std::string padded(std::string bytes, std::size_t block) {
  bytes.resize((bytes.size() + block - 1) / block * block);
  return bytes;
}

std::string noise_bytes(int count) { return std::string(text_of(noise(1, count, 0).bytes())); }

std::uint32_t crc_of(std::string_view bytes) {
  return crc32_z(0, bytes_of(bytes).data(), bytes.size());
}

std::string deflated(std::string_view bytes, Wrapper wrapper) {
  z_stream stream{};
  deflateInit2(&stream, Z_BEST_SPEED, Z_DEFLATED, static_cast<int>(wrapper), 1, Z_DEFAULT_STRATEGY);
  std::string output(deflateBound(&stream, bytes.size()), '\0');
  stream.next_in = bytes_of(bytes).data();
  stream.avail_in = bytes.size();
  stream.next_out = memory_of(output.data()).data();
  stream.avail_out = output.size();
  deflate(&stream, Z_FINISH);
  output.resize(stream.total_out);
  deflateEnd(&stream);
  return output;
}

std::string png_file() { return image::encode_png(noise(4, 6, 3)); }

std::string npy_file(const Array& array) {
  return npy_header(array.type()).append(text_of(array.bytes()));
}

std::string wav_file() {
  return concat("RIFF", little<std::uint32_t>(52), "WAVEfmt ", little<std::uint32_t>(16),
                little<std::uint16_t>(1, 2), little<std::uint32_t>(8000, 32000),
                little<std::uint16_t>(4, 16), "data", little<std::uint32_t>(16), noise_bytes(16));
}

}  // namespace stoker::fuzz
