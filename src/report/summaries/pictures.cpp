#include "report/summaries/pictures.h"

#include <openssl/evp.h>

#include <algorithm>
#include <cmath>
#include <vector>

#include "base/encoding/bytes.h"
#include "base/numbers.h"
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

Array as_picture(const Array& image) {
  const Shape& shape = image.shape();
  if (!is_floating(image.dtype())) {
    return shape.rank() == 2 ? image.view({image.dtype(), {shape[0], shape[1], 1}}).copy()
                             : image.copy();
  }
  if (shape.rank() != 2 && (shape.rank() != 3 || shape[0] > 4)) {
    throw UsageError("an image of floats must be channels x height x width, not ", shape);
  }
  const std::int64_t channels = shape.rank() == 2 ? 1 : shape[0];
  Array picture({DType::uint8, {shape[shape.rank() - 2], shape[shape.rank() - 1], channels}});
  const std::int64_t pixels = picture.shape()[0] * picture.shape()[1];
  const bool is_planar = image.type().layout == Layout::row_major;
  const Array floats = converted<float>(widened(image));
  const std::span<const float> values = floats.values<float>();
  for (std::int64_t at = 0; at < std::ssize(values); ++at) {
    const float level = std::isnan(values[at]) ? 0 : std::clamp(values[at], 0.0F, 1.0F);
    picture.data()[is_planar ? at % pixels * channels + at / pixels : at] =
        std::lround(255 * level);
  }
  return picture;
}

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
