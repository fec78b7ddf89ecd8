#include <algorithm>
#include <bit>

#include "image/codecs/coefficients/block_reader.h"
#include "image/codecs/coefficients/coefficient_file.h"
#include "image/codecs/coefficients/row_reader.h"
#include "image/codecs/decoder.h"
#include "image/codecs/jpeg/jpeg_tiles.h"
#include "stoker/base/error.h"

namespace stoker::image {
namespace {

constexpr int metadata_marker = JPEG_APP0 + 1;
constexpr std::string_view xmp_prefix = "http://ns.adobe.com/xap/1.0/";

/// Overwrites a row of CMYK with its RGB. The ink values are taken as inverted, with or without an
/// Adobe marker, as Pillow does.
void cmyk_to_rgb(std::uint8_t* row, int width) {
  const std::uint8_t* inks = row;
  for (int x = 0; x < width; ++x, inks += 4) {
    const int white = inks[3];
    for (int channel = 0; channel < 3; ++channel) {
      *row++ = white - ((255 - inks[channel]) * white + 127) / 255;
    }
  }
}

class JpegDecoder final : public Decoder {
 public:
  JpegDecoder(Bytes file, Bytes index) : index_(index) {
    read_header(file);
    check_length();
  }

  explicit JpegDecoder(const coefficients::Container& container) {
    read_header(container.wrapping().header);
    stored_.emplace(Stored{container, container.scan(library_)});
  }

  Header header() const override { return header_; }

  int reduce(int most) override {
    reduction_ = std::min<int>(std::bit_floor<unsigned>(most), DCTSIZE);
    return reduction_;
  }

  Raster raster() override {
    const Pixels pixels = decode(whole(size()));
    Raster stored(size(), pixels.channels);
    for (int y = 0; y < size().height; ++y) {
      std::copy_n(pixels.at(0, y), stored.stride(), stored.row(y));
    }
    return stored;
  }

  RowSource* rows(const Rect& region) override {
    if (!stored_ || reduction_ > 1 || coefficients::sample_kernels() == nullptr) {
      return nullptr;
    }
    return &rows_.emplace(stored_->container, stored_->scan, region);
  }

  Pixels decode(const Rect& region) override {
    if (RowSource* source = rows(region)) {
      return source->read_all({region.height, region.width}, header_.grey ? 1 : 3);
    }
    if (stored_) {
      return decode_coefficients(*stored_, region);
    }
    return index_.empty() || !JpegLibrary::can_take_blocks ? decode_stream(region)
                                                           : decode_tiles(region);
  }

 private:
  struct Stored {
    coefficients::Container container;
    Scan scan;
  };

  void read_header(Bytes file) {
    library_.call([&] { jpeg_save_markers(&state_, metadata_marker, 0xFFFF); });
    library_.read_header(file);
    header_ = {Size(static_cast<int>(state_.image_height), static_cast<int>(state_.image_width)),
               state_.out_color_space == JCS_GRAYSCALE,
               Orientation::from_metadata(segment(exif_prefix), segment(xmp_prefix))};
    if (state_.out_color_space == JCS_UNKNOWN) {
      throw DataError("a JPEG of ", state_.num_components, " channels is not supported");
    }
  }

  /// Once it is reduced.
  Size size() const { return reduced(header_.size, reduction_); }

  void start() {
    state_.scale_denom = reduction_;
    library_.call([&] { jpeg_start_decompress(&state_); });
  }

  /// libjpeg has to go through the Huffman codes of all the rows down to the region's last.
  Pixels decode_stream(const Rect& region) {
    const bool has_end = has_end_marker();
    start();
    // Without its end marker a file may be truncated, and only decoding it all will tell.
    const Rect decoded = seek(has_end && crops_exactly() ? widened(region) : whole(size()));
    const Pixels pixels = read_rows(decoded, region);
    // With a single Huffman scan, data that was really missed has been reported by now.
    if (library_.reached_end() &&
        (state_.arith_code != 0 || jpeg_has_multiple_scans(&state_) != 0)) {
      library_.throw_error();
    }
    return pixels;
  }

  Pixels decode_tiles(const Rect& region) {
    const std::optional<Scan> scan = Scan::of(library_);
    if (!scan) {
      throw_wrong_index();
    }
    TileReader tiles(*scan, index_, unreduced(heightened(widened(region))));
    return decode_blocks(*scan, tiles, region);
  }

  /// Where our own kernels do not serve: at a smaller scale, or on a CPU without vectors.
  Pixels decode_coefficients(const Stored& stored, const Rect& region) {
    if (!JpegLibrary::can_take_blocks) {
      const Array file = coefficients::restored_file(stored.container);
      jpeg_abort_decompress(&state_);
      library_.read_header(file.bytes());
      return decode_stream(region);
    }
    coefficients::BlockReader blocks(stored.container, stored.scan,
                                     unreduced(heightened(widened(region))));
    return decode_blocks(stored.scan, blocks, region);
  }

  /// libjpeg decodes a small image that is made of the region's blocks.
  template <typename Blocks>
  Pixels decode_blocks(const Scan& scan, Blocks& blocks, const Rect& region) {
    const std::vector<std::uint8_t> header = scan.header_for(blocks.covered());
    const J_COLOR_SPACE color_space = state_.jpeg_color_space;
    jpeg_abort_decompress(&state_);
    library_.read_header(header);
    state_.jpeg_color_space = color_space;  // Markers told it, and the new header has none.
    start();
    library_.take_blocks_from(blocks);
    const Rect decoded{blocks.covered().x / reduction_, blocks.covered().y / reduction_,
                       static_cast<int>(state_.output_width),
                       static_cast<int>(state_.output_height)};
    const Pixels pixels = read_rows(decoded, region);
    blocks.check();
    return pixels;
  }

  /// The first segment of metadata that starts so, or nothing.
  Bytes segment(std::string_view prefix) const {
    for (const auto* marker = state_.marker_list; marker != nullptr; marker = marker->next) {
      const Bytes data(marker->data, marker->data_length);
      if (text_of(data).starts_with(prefix)) {
        return data;
      }
    }
    return {};
  }

  /// Huffman coding spends at least a bit on each block, even in a progressive file. libjpeg would
  /// allocate for the whole image before it noticed that they are missing.
  void check_length() const {
    const jpeg_component_info& first = state_.comp_info[0];
    const std::size_t blocks = std::size_t{first.width_in_blocks} * first.height_in_blocks;
    if (state_.arith_code == 0 && blocks / 8 > library_.rest().size()) {
      throw DataError("damaged JPEG: the file is truncated, with ", library_.rest().size(),
                      " bytes for ", state_.image_height, " x ", state_.image_width, " pixels");
    }
  }

  /// Searches from the end, where the marker almost always is.
  bool has_end_marker() const {
    return text_of(library_.rest()).rfind("\xFF\xD9") != std::string_view::npos;
  }

  /// libjpeg estimates coefficients that a progressive file leaves out from neighbouring blocks,
  /// which a crop would hide from it.
  bool smooths_blocks() const {
    constexpr int estimated_coefficients = 10;
    for (int index = 0; state_.coef_bits != nullptr && index < state_.num_components; ++index) {
      const int* missing_bits = state_.coef_bits[index];
      if (std::count(missing_bits, missing_bits + estimated_coefficients, 0) <
          estimated_coefficients) {
        return true;
      }
    }
    return false;
  }

  /// Before version 3, libjpeg-turbo crops a reduced image wrongly if its chroma is very coarse.
  bool crops_exactly() const {
    return !smooths_blocks() &&
           (reduction_ == 1 || std::max(state_.max_h_samp_factor, state_.max_v_samp_factor) <= 2);
  }

  /// Chroma upsampling treats a crop's sides as the image's, and changes its method for very
  /// narrow ones. One more pixel a side and a least width keep both effects outside the region.
  Rect widened(const Rect& region) const {
    constexpr int least_width = 8;
    const int margin = state_.max_h_samp_factor > 1 ? 1 : 0;
    const int right =
        std::min(size().width, region.x + std::max(region.width + margin, least_width));
    const int left = std::max(0, std::min(region.x - margin, right - least_width));
    return {left, region.y, right - left, region.height};
  }

  /// The same for the top and bottom, where libjpeg does not see what lies beyond them.
  Rect heightened(const Rect& region) const {
    const int margin = state_.max_v_samp_factor > 1 ? 1 : 0;
    const int top = std::max(0, region.y - margin);
    const int bottom = std::min(size().height, region.y + region.height + margin);
    return {region.x, top, region.width, bottom - top};
  }

  Rect unreduced(const Rect& region) const {
    const int x = region.x * reduction_;
    const int y = region.y * reduction_;
    return {x, y, std::min(region.width * reduction_, header_.size.width - x),
            std::min(region.height * reduction_, header_.size.height - y)};
  }

  /// Skips what lies before `wanted`. Returns what will be decoded, which starts on a block edge.
  Rect seek(const Rect& wanted) {
    auto left = static_cast<JDIMENSION>(wanted.x);
    auto width = static_cast<JDIMENSION>(wanted.width);
    library_.call([&] {
      jpeg_crop_scanline(&state_, &left, &width);
      if (wanted.y > 0) {
        jpeg_skip_scanlines(&state_, wanted.y);
      }
    });
    return {static_cast<int>(left), wanted.y, static_cast<int>(width), wanted.height};
  }

  /// Reads `decoded`, and gives the `region` within it.
  Pixels read_rows(const Rect& decoded, const Rect& region) {
    thread_local Scratch<std::uint8_t> pixel_scratch;
    thread_local Scratch<JSAMPROW> row_scratch;
    const std::ptrdiff_t stride = std::ptrdiff_t{decoded.width} * state_.output_components;
    std::uint8_t* pixels = pixel_scratch.get(stride * decoded.height);
    JSAMPROW* rows = row_scratch.get(decoded.height);
    for (int y = 0; y < decoded.height; ++y) {
      rows[y] = pixels + y * stride;
    }
    library_.call([&] {
      for (int done = 0; done < decoded.height;) {
        done += static_cast<int>(jpeg_read_scanlines(&state_, rows + done, decoded.height - done));
      }
    });
    for (int y = 0; state_.out_color_space == JCS_CMYK && y < decoded.height; ++y) {
      cmyk_to_rgb(rows[y], decoded.width);
    }
    const int channels = std::min(state_.output_components, 3);
    return Pixels{pixels, {decoded.height, decoded.width}, channels, stride}.part(
        {region.x - decoded.x, region.y - decoded.y, region.width, region.height});
  }

  JpegLibrary library_;
  jpeg_decompress_struct& state_ = library_.state();
  Bytes index_;
  std::optional<Stored> stored_;
  std::optional<coefficients::RowReader> rows_;
  Header header_;
  int reduction_ = 1;
};

}  // namespace

std::unique_ptr<Decoder> open_jpeg(Bytes file) { return open_indexed_jpeg(file, {}); }

std::unique_ptr<Decoder> open_indexed_jpeg(Bytes file, Bytes index) {
  return std::make_unique<JpegDecoder>(file, index);
}

std::unique_ptr<Decoder> open_coefficients(const coefficients::Container& stored) {
  return std::make_unique<JpegDecoder>(stored);
}

}  // namespace stoker::image
