#include "report/summaries/pictures.h"

#include <algorithm>

#include "base/encoding/bytes.h"
#include "image/codecs/decoder.h"
#include "image/fusion/view.h"
#include "stoker/image/codec.h"

namespace stoker::reporting {
namespace {

constexpr int most_side = 640;
constexpr int jpeg_quality = 88;
constexpr std::size_t small_file = 8'000;

std::string address_of(std::string_view format, Bytes file) {
  constexpr std::string_view digits =
      "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  std::string address = "data:image/" + std::string(format) + ";base64,";
  for (std::size_t at = 0; at < file.size(); at += 3) {
    const std::size_t count = std::min<std::size_t>(file.size() - at, 3);
    const std::uint32_t bits = load_big_endian(file.subspan(at, count)) << (8 * (3 - count));
    for (std::size_t digit = 0; digit < 4; ++digit) {
      address += digit <= count ? digits[(bits >> (18 - 6 * digit)) & 63] : '=';
    }
  }
  return address;
}

Array shrunk(const Array& pixels) {
  const std::int64_t side = std::max(pixels.shape()[0], pixels.shape()[1]);
  if (side <= most_side) {
    return pixels;
  }
  const auto scaled = [&](int axis) {
    return std::max(static_cast<int>(pixels.shape()[axis] * most_side / side), 1);
  };
  image::View view(pixels);
  view.resize({scaled(0), scaled(1)}, image::Interpolation::bilinear);
  return view.to_array();
}

}  // namespace

std::string png_address(const Array& pixels) {
  return address_of("png", bytes_of(image::encode_png(pixels)));
}

std::string photo_address(const Array& pixels) {
  const Array small = shrunk(pixels);
  const std::string png = image::encode_png(small);
  const image::Pixels window = image::pixels_of(small);
  if (const bool is_opaque = window.channels % 2 == 1; is_opaque && png.size() > small_file) {
    if (const Array jpeg = image::encode_jpeg(window, jpeg_quality);
        2 * jpeg.bytes().size() < png.size()) {
      return address_of("jpeg", jpeg.bytes());
    }
  }
  return address_of("png", bytes_of(png));
}

}  // namespace stoker::reporting
