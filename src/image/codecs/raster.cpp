#include "image/codecs/raster.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "stoker/base/error.h"

namespace stoker::image {
namespace {

/// For each stored number, its level, or with a palette its three.
template <typename Level>
std::vector<Level> table_of(const Raster& raster) {
  constexpr int white = std::numeric_limits<Level>::max();
  const int count = raster.max_level + 1;
  std::vector<Level> table(raster.palette.empty() ? count : 3 * count);
  if (!raster.palette.empty()) {
    for (std::size_t at = 0; at < std::min(table.size(), 3 * raster.palette.size()); ++at) {
      table[at] = raster.palette[at / 3][at % 3] * (white / 255);
    }
    return table;
  }
  const bool keeps_high_byte = white == 255 && raster.max_level == 65535 && !raster.rounds;
  for (int stored = 0; stored < count; ++stored) {
    table[raster.is_inverted ? raster.max_level - stored : stored] = static_cast<Level>(
        keeps_high_byte ? stored >> 8
                        : std::lrint(static_cast<double>(stored) / raster.max_level * white));
  }
  return table;
}

int color_channels(const Raster& raster) {
  if (raster.has_bands) {
    return raster.channels();
  }
  return !raster.palette.empty() || raster.channels() >= 3 ? 3 : 1;
}

template <typename Stored, typename Level>
Array look_up(const Raster& raster, const Rect& region) {
  const std::vector<Level> table = table_of<Level>(raster);
  const bool has_palette = !raster.palette.empty();
  const std::ptrdiff_t step = raster.channels();
  const int channels = color_channels(raster);
  Array colors({dtype_of<Level>(), {region.height, region.width, channels}});
  Level* output = colors.values<Level>().data();
  for (int y = region.y; y < region.y + region.height; ++y) {
    const Stored* pixel = reinterpret_cast<const Stored*>(raster.row(y)) + region.x * step;
    for (int x = 0; x < region.width; ++x, pixel += step) {
      for (int channel = 0; channel < channels; ++channel) {
        *output++ = table[has_palette ? 3 * pixel[0] + channel : pixel[channel]];
      }
    }
  }
  return colors;
}

template <typename Level>
Array colors_as(const Raster& raster, const Rect& region) {
  return raster.samples.dtype() == DType::uint8 ? look_up<std::uint8_t, Level>(raster, region)
                                                : look_up<std::uint16_t, Level>(raster, region);
}

}  // namespace

Raster::Raster(Size size, int channels, int bits)
    : samples({level_type(bits), {size.height, size.width, channels}}),
      max_level((1 << bits) - 1) {}

Raster::Raster(const Array& image)
    : samples(image),
      max_level(image.dtype() == DType::uint8 ? 255 : 65535),
      has_bands(channels() > max_channels) {}

Size Raster::size() const {
  return {static_cast<int>(samples.shape()[0]), static_cast<int>(samples.shape()[1])};
}

std::ptrdiff_t Raster::stride() const {
  return samples.shape()[1] * samples.shape()[2] *
         static_cast<std::ptrdiff_t>(size_of(samples.dtype()));
}

bool Raster::is_plain(DType dtype) const {
  return samples.dtype() == dtype && palette.empty() && !is_inverted &&
         max_level == (dtype == DType::uint8 ? 255 : 65535);
}

Array colors_of(const Raster& raster, const Rect& region, DType dtype) {
  if (raster.is_plain(dtype) && color_channels(raster) == raster.channels() &&
      region == whole(raster.size())) {
    return raster.samples;
  }
  if (!has_levels(raster.samples.dtype())) {
    throw UsageError("an image of ", name_of(raster.samples.dtype()), " has no white level, so it ",
                     "cannot become ", name_of(dtype),
                     "; leave out dtype, or scale it in a function");
  }
  return dtype == DType::uint8 ? colors_as<std::uint8_t>(raster, region)
                               : colors_as<std::uint16_t>(raster, region);
}

void unpack_bits(const std::uint8_t* input, int bits, std::ptrdiff_t count, std::uint8_t* output) {
  if (bits == 8) {
    std::copy_n(input, count, output);
    return;
  }
  for (std::ptrdiff_t at = 0; at < count * bits; at += bits) {
    *output++ = (input[at / 8] >> (8 - bits - at % 8)) & ((1 << bits) - 1);
  }
}

bool is_grey(const std::vector<Rgb>& palette) {
  return !palette.empty() && std::ranges::all_of(palette, [](const Rgb& color) {
    return color[0] == color[1] && color[1] == color[2];
  });
}

}  // namespace stoker::image
