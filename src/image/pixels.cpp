#include "image/pixels.h"

#include <algorithm>

#include "stoker/base/error.h"

namespace stoker::image {
namespace {

constexpr std::int64_t max_pixels = std::int64_t{1} << 29;
constexpr std::int64_t max_side = std::int64_t{1} << 24;
constexpr std::int64_t max_bands = 65535;

void convert_row(const std::uint8_t* input, int input_channels, std::uint8_t* output, int channels,
                 int width) {
  const std::ptrdiff_t color_step = input_channels >= 3 ? 1 : 0;
  for (int x = 0; x < width; ++x, input += input_channels) {
    if (channels == 1) {
      *output++ = color_step == 0 ? *input : luma(input);
    } else {
      *output++ = input[0];
      *output++ = input[color_step];
      *output++ = input[2 * color_step];
    }
  }
}

}  // namespace

Pixels RowSource::read_all(Size size, int channels) {
  thread_local Scratch<std::uint8_t> scratch;
  const std::ptrdiff_t stride = std::ptrdiff_t{size.width} * channels;
  std::uint8_t* pixels = scratch.get(stride * size.height + slack);
  for (int y = 0; y < size.height; ++y) {
    read(y, pixels + y * stride);
  }
  return {pixels, size, channels, stride};
}

Size checked_size(std::int64_t height, std::int64_t width) {
  if (height < 1 || width < 1) {
    throw DataError("an image of ", height, " x ", width, " pixels is empty");
  }
  if (height > max_side || width > max_side || height * width > max_pixels) {
    throw DataError("an image of ", height, " x ", width, " pixels is beyond the limit of ",
                    max_pixels, " pixels, and ", max_side, " a side");
  }
  return {static_cast<int>(height), static_cast<int>(width)};
}

Array as_image(const Array& array) {
  // Lists of Python's numbers become int64, whatever their scale.
  constexpr std::array types = {DType::uint8,  DType::uint16, DType::int8,    DType::int16,
                                DType::uint32, DType::int32,  DType::float32, DType::float64};
  const Shape& shape = array.shape();
  const std::int64_t channels = shape.rank() == 3 ? shape[2] : 1;
  if (std::ranges::find(types, array.dtype()) == types.end() ||
      array.type().layout != Layout::row_major || shape.rank() < 2 || shape.rank() > 3 ||
      channels < 1 || channels > max_bands) {
    throw DataError("an image must be uint8, another integer type of up to 32 bits, float32 or ",
                    "float64, and height x width x channels, not ", array.type());
  }
  checked_size(shape[0], shape[1]);
  return shape.rank() == 3 ? array : array.view({array.dtype(), {shape[0], shape[1], 1}});
}

const Array& with_channels_last(const Array& array) {
  const Shape& shape = array.shape();
  if (shape.rank() == 3 && shape[2] > max_channels && shape[2] >= std::min(shape[0], shape[1])) {
    throw DataError("an image must be height x width x channels, with at most 4 channels or fewer ",
                    "than rows and columns, not ", array.type(),
                    "; put the channels last, and ToTensor after other operations");
  }
  return array;
}

Pixels pixels_of(const Array& array) {
  const Shape shape = as_image(array).shape();
  if (array.dtype() != DType::uint8 || shape[2] > max_channels) {
    throw DataError("an image must be uint8 here, with 1 to 4 channels, not ", array.type());
  }
  return {array.data(),
          {static_cast<int>(shape[0]), static_cast<int>(shape[1])},
          static_cast<int>(shape[2]),
          shape[1] * shape[2]};
}

Pixels with_channels(const Pixels& pixels, int channels) {
  if (pixels.channels == channels) {
    return pixels;
  }
  thread_local Scratch<std::uint8_t> scratch;
  const std::ptrdiff_t stride = std::ptrdiff_t{pixels.size.width} * channels;
  std::uint8_t* output = scratch.get(stride * pixels.size.height);
  for (int y = 0; y < pixels.size.height; ++y) {
    convert_row(pixels.at(0, y), pixels.channels, output + y * stride, channels, pixels.size.width);
  }
  return {output, pixels.size, channels, stride};
}

}  // namespace stoker::image
