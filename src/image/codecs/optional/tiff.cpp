#include <algorithm>

#include "image/codecs/decoder.h"
#include "image/codecs/optional/tiff_file.h"
#include "stoker/base/error.h"

namespace stoker::image {
namespace {

/// A pixel's colour samples, alpha, and whatever else a program has kept there.
constexpr int max_samples = 8;

template <typename Level>
void invert(const Raster& raster) {
  const std::span<Level> levels = raster.samples.values<Level>();
  for (std::size_t at = 0; at < levels.size(); at += raster.channels()) {
    levels[at] = raster.max_level - levels[at];
  }
}

template <typename Level>
void divide_by_alpha(const Raster& raster) {
  const std::uint32_t white = raster.max_level;
  const std::span<Level> levels = raster.samples.values<Level>();
  const std::size_t colors = raster.channels() - 1;
  for (std::size_t at = 0; at < levels.size(); at += colors + 1) {
    const std::uint32_t alpha = levels[at + colors];
    for (Level& level : levels.subspan(at, colors)) {
      level = alpha == 0 ? 0 : std::min(level * white / alpha, white);
    }
  }
}

template <typename Level>
Raster inks_to_rgb(const Raster& inks) {
  const std::uint32_t white = inks.max_level;
  Raster rgb(inks.size(), 3, 8 * sizeof(Level));
  const Level* pixel = inks.samples.values<Level>().data();
  const std::span<Level> levels = rgb.samples.values<Level>();
  for (std::size_t at = 0; at < levels.size(); at += 3, pixel += 4) {
    const std::uint32_t paper = white - pixel[3];
    for (std::size_t channel = 0; channel < 3; ++channel) {
      levels[at + channel] = paper - (pixel[channel] * paper + white / 2) / white;
    }
  }
  return rgb;
}

class TiffDecoder final : public Decoder {
 public:
  explicit TiffDecoder(Bytes file) : file_(file) {
    if (photometric_ == PHOTOMETRIC_YCBCR && samples_ == 1) {
      photometric_ = PHOTOMETRIC_MINISBLACK;
    } else if (photometric_ == PHOTOMETRIC_YCBCR && compression_ == COMPRESSION_JPEG &&
               !is_planar_) {
      library_.set_field(file_.handle(), TIFFTAG_JPEGCOLORMODE, JPEGCOLORMODE_RGB);
      photometric_ = PHOTOMETRIC_RGB;
    }
    check_supported();
  }

  Header header() const override {
    return {size_, photometric_ <= PHOTOMETRIC_MINISBLACK, Orientation(orientation_)};
  }

  Raster raster() override {
    if (photometric_ == PHOTOMETRIC_YCBCR) {
      return converted_by_library();
    }
    return bits_ > 8 ? read<std::uint16_t>() : read<std::uint8_t>();
  }

 private:
  int short_tag(std::uint32_t number, std::uint16_t otherwise) const {
    return file_.tag(number, otherwise);
  }
  std::int64_t long_tag(std::uint32_t number, std::uint32_t otherwise = 0) const {
    return file_.tag(number, otherwise);
  }

  /// How many of a pixel's samples give its colour.
  int color_samples() const {
    switch (photometric_) {
      case PHOTOMETRIC_MINISWHITE:
      case PHOTOMETRIC_MINISBLACK:
      case PHOTOMETRIC_PALETTE:
        return 1;
      case PHOTOMETRIC_RGB:
      case PHOTOMETRIC_YCBCR:
        return 3;
      case PHOTOMETRIC_SEPARATED:
        return 4;
      case PHOTOMETRIC_CIELAB:
      case PHOTOMETRIC_ICCLAB:
        throw DataError("a TIFF in Lab colour is not supported");
      default:
        throw DataError("a TIFF of photometric interpretation ", photometric_, " is not supported");
    }
  }

  void check_supported() const {
    const int format = short_tag(TIFFTAG_SAMPLEFORMAT, SAMPLEFORMAT_UINT);
    if (format != SAMPLEFORMAT_UINT && format != SAMPLEFORMAT_VOID) {
      throw DataError("a TIFF of ", format == SAMPLEFORMAT_INT ? "signed" : "floating-point",
                      " numbers is not supported, only unsigned ones of up to 16 bits");
    }
    const int colors = color_samples();
    if (bits_ != 8 && bits_ != 16 && (colors == 4 || (bits_ != 1 && bits_ != 2 && bits_ != 4))) {
      throw DataError("a ", bits_, "-bit TIFF is not supported");
    }
    // Showing the first of many grey bands would pass for the whole image.
    if (samples_ < colors || samples_ > (colors == 1 ? 2 : max_samples)) {
      throw DataError("a TIFF of ", samples_, colors == 1 ? " grey" : "",
                      " bands is not supported");
    }
    if (library_.has_codec(compression_) == 0) {
      throw DataError("TIFF compression ", compression_, " is not supported by this libtiff");
    }
  }

  template <typename Level>
  Raster read() {
    Raster stored = read_blocks<Level>();
    if (photometric_ == PHOTOMETRIC_SEPARATED) {
      return inks_to_rgb<Level>(stored);
    }
    if (photometric_ == PHOTOMETRIC_PALETTE) {
      stored.palette = palette();
    } else if (photometric_ == PHOTOMETRIC_MINISWHITE) {
      invert<Level>(stored);
    } else if (stored.channels() > color_samples() && is_premultiplied()) {
      divide_by_alpha<Level>(stored);
    }
    return stored;
  }

  /// Strips and tiles are both blocks, numbered by plane, then row, then column.
  template <typename Level>
  Raster read_blocks() {
    const bool is_tiled = long_tag(TIFFTAG_TILEWIDTH) != 0;
    const std::int64_t strip_rows = long_tag(TIFFTAG_ROWSPERSTRIP, size_.height);
    const Size block =
        is_tiled ? checked_size(long_tag(TIFFTAG_TILELENGTH), long_tag(TIFFTAG_TILEWIDTH))
                 : checked_size(std::min<std::int64_t>(strip_rows, size_.height), size_.width);
    Raster stored(size_, std::min({samples_, color_samples() + 1, max_channels}), bits_);
    const std::ptrdiff_t stride = (std::ptrdiff_t{block.width} * block_samples() * bits_ + 7) / 8;
    const Array buffer(byte_type(stride * block.height));
    const auto read_block = is_tiled ? library_.read_tile : library_.read_strip;
    std::uint32_t number = 0;
    for (int plane = 0; plane < (is_planar_ ? stored.channels() : 1); ++plane) {
      for (int y = 0; y < size_.height; y += block.height) {
        for (int x = 0; x < size_.width; x += block.width, ++number) {
          const Rect place{x, y, std::min(block.width, size_.width - x),
                           std::min(block.height, size_.height - y)};
          TiffFile::decode([&] {
            return read_block(file_.handle(), number, buffer.data(), stride * block.height) >=
                   stride * place.height;
          });
          copy_block<Level>(buffer.data(), stride, place, plane, stored);
        }
      }
    }
    return stored;
  }

  int block_samples() const { return is_planar_ ? 1 : samples_; }

  template <typename Level>
  void copy_block(const std::uint8_t* block, std::ptrdiff_t stride, const Rect& place, int plane,
                  const Raster& stored) const {
    const std::ptrdiff_t channels = stored.channels();
    const std::ptrdiff_t step = block_samples();
    std::vector<std::uint8_t> unpacked(bits_ < 8 ? place.width * step : 0);
    for (int y = 0; y < place.height; ++y, block += stride) {
      unpack_bits(block, bits_, std::ssize(unpacked), unpacked.data());
      const auto* input = reinterpret_cast<const Level*>(bits_ < 8 ? unpacked.data() : block);
      Level* output = reinterpret_cast<Level*>(stored.row(place.y + y)) + place.x * channels;
      if (step == channels) {
        std::copy_n(input, place.width * step, output);
        continue;
      }
      for (std::ptrdiff_t channel = 0; channel < std::min(step, channels); ++channel) {
        for (int x = 0; x < place.width; ++x) {
          output[x * channels + plane + channel] = input[x * step + channel];
        }
      }
    }
  }

  /// libtiff knows the subsampling and the coefficients of YCbCr.
  Raster converted_by_library() {
    const Raster rgba(size_, 4);
    // Asked for the file's own orientation, it leaves the pixels as they are stored.
    TiffFile::decode([&] {
      auto* words = reinterpret_cast<std::uint32_t*>(rgba.row(0));
      return library_.read_rgba(file_.handle(), size_.width, size_.height, words, orientation_,
                                1) != 0;
    });
    return Raster(colors_of(rgba, whole(size_), DType::uint8));
  }

  std::vector<Rgb> palette() const {
    std::uint16_t* red = nullptr;
    std::uint16_t* green = nullptr;
    std::uint16_t* blue = nullptr;
    if (library_.get_field(file_.handle(), TIFFTAG_COLORMAP, &red, &green, &blue) == 0) {
      throw DataError("damaged TIFF: its palette is missing");
    }
    const auto high_byte = [](int level) { return static_cast<std::uint8_t>(level >> 8); };
    std::vector<Rgb> colors(std::size_t{1} << bits_);
    for (std::size_t index = 0; index < colors.size(); ++index) {
      colors[index] = {high_byte(red[index]), high_byte(green[index]), high_byte(blue[index])};
    }
    return colors;
  }

  bool is_premultiplied() const {
    std::uint16_t count = 0;
    std::uint16_t* meanings = nullptr;
    library_.get_field(file_.handle(), TIFFTAG_EXTRASAMPLES, &count, &meanings);
    return count > 0 && meanings[0] == EXTRASAMPLE_ASSOCALPHA;
  }

  const TiffLibrary& library_ = TiffLibrary::get();
  TiffFile file_;
  Size size_ = checked_size(long_tag(TIFFTAG_IMAGELENGTH), long_tag(TIFFTAG_IMAGEWIDTH));
  int bits_ = short_tag(TIFFTAG_BITSPERSAMPLE, 1);
  int samples_ = short_tag(TIFFTAG_SAMPLESPERPIXEL, 1);
  int photometric_ =
      short_tag(TIFFTAG_PHOTOMETRIC, samples_ >= 3 ? PHOTOMETRIC_RGB : PHOTOMETRIC_MINISWHITE);
  int compression_ = short_tag(TIFFTAG_COMPRESSION, COMPRESSION_NONE);
  int orientation_ = short_tag(TIFFTAG_ORIENTATION, ORIENTATION_TOPLEFT);
  bool is_planar_ = short_tag(TIFFTAG_PLANARCONFIG, PLANARCONFIG_CONTIG) == PLANARCONFIG_SEPARATE;
};

}  // namespace

std::unique_ptr<Decoder> open_tiff(Bytes file) { return std::make_unique<TiffDecoder>(file); }

}  // namespace stoker::image
