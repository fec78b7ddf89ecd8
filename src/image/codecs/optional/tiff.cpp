#include <algorithm>

#include "base/numbers.h"
#include "image/codecs/decoder.h"
#include "image/codecs/optional/tiff_file.h"
#include "stoker/base/error.h"

namespace stoker::image {
namespace {

/// Throws DataError unless an array can hold such numbers.
DType tiff_number_type(int format, int bits) {
  const bool is_unsigned = format == SAMPLEFORMAT_UINT || format == SAMPLEFORMAT_VOID;
  if (is_unsigned && (bits == 1 || bits == 2 || bits == 4 || bits == 8 || bits == 16)) {
    return level_type(bits);
  }
  if (is_unsigned && bits == 32) {
    return DType::uint32;
  }
  if (format == SAMPLEFORMAT_INT && (bits == 8 || bits == 16 || bits == 32)) {
    return bits == 8 ? DType::int8 : bits == 16 ? DType::int16 : DType::int32;
  }
  if (format == SAMPLEFORMAT_IEEEFP && (bits == 16 || bits == 32 || bits == 64)) {
    return bits == 16 ? DType::float16 : bits == 32 ? DType::float32 : DType::float64;
  }
  const bool is_complex = format == SAMPLEFORMAT_COMPLEXINT || format == SAMPLEFORMAT_COMPLEXIEEEFP;
  throw DataError("a ", bits, "-bit TIFF", is_complex ? " of complex numbers" : "",
                  " is not supported");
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
  explicit TiffDecoder(Bytes file) : bytes_(file), file_(file) {
    if (photometric_ == PHOTOMETRIC_YCBCR && samples_ == 1) {
      photometric_ = PHOTOMETRIC_MINISBLACK;
    } else if (photometric_ == PHOTOMETRIC_YCBCR && compression_ == COMPRESSION_JPEG &&
               !is_planar_) {
      library_.set_field(file_.handle(), TIFFTAG_JPEGCOLORMODE, JPEGCOLORMODE_RGB);
      photometric_ = PHOTOMETRIC_RGB;
    } else if (photometric_ == PHOTOMETRIC_MINISBLACK && samples_ == 3) {
      photometric_ = PHOTOMETRIC_RGB;  // Three bands are three channels either way.
    }
    check_supported();
    check_single_page();
  }

  Header header() const override {
    const int bands = has_bands() ? samples_ : 0;
    return {size_, photometric_ <= PHOTOMETRIC_MINISBLACK && bands == 0, orientation(),
            dtype_ == DType::float16 ? DType::float32 : dtype_, bands};
  }

  Raster raster() override {
    if (photometric_ == PHOTOMETRIC_YCBCR) {
      return converted_by_library();
    }
    if (has_levels(dtype_)) {
      return bits_ > 8 ? read<std::uint16_t>() : read<std::uint8_t>();
    }
    Raster stored = read_blocks();
    stored.samples = widened(stored.samples);
    return stored;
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

  /// What the first sample beyond the colour means.
  int extra_sample() const {
    std::uint16_t count = 0;
    std::uint16_t* meanings = nullptr;
    library_.get_field(file_.handle(), TIFFTAG_EXTRASAMPLES, &count, &meanings);
    return count > 0 ? meanings[0] : EXTRASAMPLE_UNSPECIFIED;
  }

  bool can_have_bands() const {
    return photometric_ == PHOTOMETRIC_MINISBLACK || photometric_ == PHOTOMETRIC_RGB;
  }

  /// Writers call any fourth band alpha unless told otherwise, so beyond 8 bits, where TIFFs mostly
  /// hold measurements, that is not believed.
  bool has_bands() const {
    const bool has_alpha = samples_ == color_samples() + 1 &&
                           extra_sample() != EXTRASAMPLE_UNSPECIFIED &&
                           (dtype_ == DType::uint8 || (has_levels(dtype_) && !can_have_bands()));
    return samples_ > color_samples() && !has_alpha;
  }

  Orientation orientation() const {
    if (const int value = short_tag(TIFFTAG_ORIENTATION, 0); value != 0) {
      return Orientation(value);
    }
    std::uint32_t size = 0;
    const std::uint8_t* packet = nullptr;
    library_.get_field(file_.handle(), TIFFTAG_XMLPACKET, &size, &packet);
    return Orientation::from_metadata({}, {packet, size});
  }

  /// Grey pages of one size are the slices or bands of a stack, and the first would pass for it.
  void check_single_page() const {
    if (photometric_ > PHOTOMETRIC_MINISBLACK || library_.is_last_page(file_.handle()) != 0) {
      return;
    }
    TiffFile next(bytes_);
    const auto tag = [&](std::uint32_t number) { return next.tag(number, std::uint32_t{0}); };
    if (next.next_page() && tag(TIFFTAG_IMAGELENGTH) == long_tag(TIFFTAG_IMAGELENGTH) &&
        tag(TIFFTAG_IMAGEWIDTH) == long_tag(TIFFTAG_IMAGEWIDTH) &&
        (tag(TIFFTAG_SUBFILETYPE) & (FILETYPE_REDUCEDIMAGE | FILETYPE_MASK)) == 0) {
      throw DataError("a TIFF that stacks several grey pages is not supported; save them as a ",
                      "file each, or as the bands of one page");
    }
  }

  void check_supported() const {
    const int colors = color_samples();
    const bool takes_any_type = can_have_bands() || photometric_ == PHOTOMETRIC_MINISWHITE;
    if ((!has_levels(dtype_) && !takes_any_type) || (colors == 4 && bits_ < 8) ||
        (photometric_ == PHOTOMETRIC_YCBCR && bits_ > 8)) {
      throw DataError("a ", bits_, "-bit TIFF of photometric interpretation ", photometric_,
                      " is not supported");
    }
    if (samples_ < colors || (has_bands() && !can_have_bands())) {
      throw DataError("a TIFF of ", samples_, " bands and photometric interpretation ",
                      photometric_, " is not supported");
    }
    if (library_.has_codec(compression_) == 0) {
      throw DataError("TIFF compression ", compression_, " is not supported by this libtiff");
    }
  }

  template <typename Level>
  Raster read() {
    Raster stored = read_blocks();
    if (photometric_ == PHOTOMETRIC_SEPARATED) {
      return inks_to_rgb<Level>(stored);
    }
    if (photometric_ == PHOTOMETRIC_PALETTE) {
      stored.palette = palette();
    } else if (photometric_ == PHOTOMETRIC_MINISWHITE) {
      stored.is_inverted = true;
    } else if (!stored.has_bands && stored.channels() > color_samples() &&
               extra_sample() == EXTRASAMPLE_ASSOCALPHA) {
      divide_by_alpha<Level>(stored);
    }
    return stored;
  }

  Raster empty_raster() const {
    const int channels = has_bands() ? samples_ : std::min(samples_, max_channels);
    Raster stored = has_levels(dtype_)
                        ? Raster(size_, channels, bits_)
                        : Raster(Array({dtype_, {size_.height, size_.width, channels}}));
    stored.has_bands = has_bands();
    return stored;
  }

  /// Strips and tiles are both blocks, numbered by plane, then row, then column.
  Raster read_blocks() {
    const bool is_tiled = long_tag(TIFFTAG_TILEWIDTH) != 0;
    const std::int64_t strip_rows = long_tag(TIFFTAG_ROWSPERSTRIP, size_.height);
    const Size block =
        is_tiled ? checked_size(long_tag(TIFFTAG_TILELENGTH), long_tag(TIFFTAG_TILEWIDTH))
                 : checked_size(std::min<std::int64_t>(strip_rows, size_.height), size_.width);
    check_decoded_size(block, block_samples() * size_of(dtype_), bytes_.size());
    Raster stored = empty_raster();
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
          copy_block(buffer.data(), stride, place, plane, stored);
        }
      }
    }
    return stored;
  }

  int block_samples() const { return is_planar_ ? 1 : samples_; }

  void copy_block(const std::uint8_t* block, std::ptrdiff_t stride, const Rect& place, int plane,
                  const Raster& stored) const {
    const std::ptrdiff_t channels = stored.channels();
    const std::ptrdiff_t step = block_samples();
    const auto size = static_cast<std::ptrdiff_t>(size_of(dtype_));
    const std::ptrdiff_t copied = std::min(step, channels) * size;
    std::vector<std::uint8_t> unpacked(bits_ < 8 ? place.width * step : 0);
    for (int y = 0; y < place.height; ++y, block += stride) {
      unpack_bits(block, bits_, std::ssize(unpacked), unpacked.data());
      const std::uint8_t* input = bits_ < 8 ? unpacked.data() : block;
      std::uint8_t* output = stored.row(place.y + y) + (place.x * channels + plane) * size;
      if (step == channels) {
        std::copy_n(input, place.width * copied, output);
        continue;
      }
      for (std::ptrdiff_t byte = 0; byte < copied; ++byte) {
        for (int x = 0; x < place.width; ++x) {
          output[x * channels * size + byte] = input[x * step * size + byte];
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

  const TiffLibrary& library_ = TiffLibrary::get();
  Bytes bytes_;
  TiffFile file_;
  Size size_ = checked_size(long_tag(TIFFTAG_IMAGELENGTH), long_tag(TIFFTAG_IMAGEWIDTH));
  int bits_ = short_tag(TIFFTAG_BITSPERSAMPLE, 1);
  DType dtype_ = tiff_number_type(short_tag(TIFFTAG_SAMPLEFORMAT, SAMPLEFORMAT_UINT), bits_);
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
