#include "report/summaries/pictures.h"

#include <openssl/evp.h>

#include <algorithm>
#include <vector>

#include "base/encoding/bytes.h"
#include "image/codecs/decoder.h"
#include "image/fusion/view.h"
#include "stoker/base/error.h"
#include "stoker/image/codec.h"

namespace stoker::reporting {
namespace {

constexpr int most_side = 640;
constexpr int jpeg_quality = 88;
constexpr std::size_t small_file = 8'000;

std::string address_of(std::string_view format, Bytes file) {
  std::vector<std::uint8_t> digits((file.size() + 2) / 3 * 4 + 1);
  digits.resize(EVP_EncodeBlock(digits.data(), file.data(), static_cast<int>(file.size())));
  return concat("data:image/", format, ";base64,", text_of(digits));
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
