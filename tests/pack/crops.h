#pragma once

#include "image/codecs/decoder.h"
#include "support/support.h"

/// Comparing the crops of a stored JPEG with libjpeg's pixels for the whole file.
namespace stoker::image {

inline Array array_of(Bytes bytes) {
  return Array::from_bytes(byte_type(bytes.size()), bytes.data(), bytes.size());
}

/// Some rows are flat, so that rows which are decoded together end at different times.
inline Array patchy_noise(int height, int width, int channels) {
  Array pixels = noise(height, width, channels, pick(0, 99));
  const int flat_rows = pick(0, height / 2);
  std::fill_n(pixels.row(pick(0, height - std::max(flat_rows, 1))).data(),
              flat_rows * width * channels, pick(0, 255));
  return pixels;
}

/// Half of all spans are only a few pixels long, where upsampling has its special cases.
inline Rect any_region(Size size, Random& random) {
  const auto span = [&](int length) {
    const auto begin = static_cast<int>(random.integer(0, length));
    const int most = random.chance(0.5) ? std::min(length - begin, 4) : length - begin;
    return std::pair(begin, static_cast<int>(random.integer(1, most + 1)));
  };
  const auto [x, width] = span(size.width);
  const auto [y, height] = span(size.height);
  return {x, y, width, height};
}

inline std::vector<std::uint8_t> levels_of(const Pixels& pixels) {
  std::vector<std::uint8_t> levels;
  for (int y = 0; y < pixels.size.height; ++y) {
    levels.insert(levels.end(), pixels.at(0, y), pixels.at(pixels.size.width, y));
  }
  return levels;
}

inline std::vector<std::uint8_t> decoded(const ImageFile& file, const Rect& region,
                                         int reduction = 1) {
  const std::unique_ptr<Decoder> decoder = file.open();
  EXPECT_EQ(decoder->reduce(reduction), reduction);
  return levels_of(decoder->decode(region));
}

inline void expect_crops_equal_whole(const ImageFile& file, Bytes original, int reduction,
                                     int crops) {
  const ImageFile plain(array_of(original), Kind::image);
  const Size size = reduced(plain.open()->header().size, reduction);
  const std::vector<std::uint8_t> levels = decoded(plain, whole(size), reduction);
  const int channels = static_cast<int>(levels.size()) / (size.height * size.width);
  const Pixels expected{levels.data(), size, channels, size.width * channels};
  Random random({original.size()});
  for (int crop = 0; crop < crops; ++crop) {
    const Rect region = crop == 0 ? whole(size) : any_region(size, random);
    ASSERT_TRUE(decoded(file, region, reduction) == levels_of(expected.part(region)))
        << region.width << "x" << region.height << " at " << region.x << "," << region.y << " of "
        << size.width << "x" << size.height << ", reduced by " << reduction;
  }
}

}  // namespace stoker::image
