#include <algorithm>
#include <array>
#include <csetjmp>
#include <cstdio>  // jpeglib.h needs FILE and size_t.

#include <jpeglib.h>

#include <jerror.h>

#include "image/decoder.h"
#include "stoker/base/error.h"

namespace stoker::image {
namespace {

constexpr int exif_marker = JPEG_APP0 + 1;
constexpr int lossless_frame_marker = 0xC3;
constexpr int jpeg_ls_frame_marker = 0xF7;

/// libjpeg's state, with its errors turned into exceptions.
class Library {
 public:
  Library() {
    state_.err = jpeg_std_error(&errors_);
    errors_.error_exit = fail;
    errors_.emit_message = notice;
    state_.client_data = this;
    call([&] { jpeg_create_decompress(&state_); });
  }
  Library(const Library&) = delete;
  Library& operator=(const Library&) = delete;
  ~Library() { jpeg_destroy_decompress(&state_); }

  jpeg_decompress_struct& state() { return state_; }
  bool reached_end() const { return reached_end_; }

  /// Runs calls into libjpeg. An error leaves them by longjmp, since an exception may not cross C
  /// code, so `calls` must hold nothing that has a destructor.
  template <typename Calls>
  void call(const Calls& calls) {
    if (setjmp(escape_) != 0) {
      throw_error();
    }
    calls();
  }

  [[noreturn]] void throw_error() {
    if (reached_end_) {
      throw_truncated("JPEG");
    }
    if (errors_.msg_code == JERR_BAD_PRECISION) {
      throw DataError("a ", state_.data_precision, "-bit JPEG is not supported, only 8-bit");
    }
    const bool is_about_marker =
        errors_.msg_code == JERR_SOF_UNSUPPORTED || errors_.msg_code == JERR_UNKNOWN_MARKER;
    if (const int marker = state_.unread_marker;
        is_about_marker && (marker == lossless_frame_marker || marker == jpeg_ls_frame_marker)) {
      throw DataError("a lossless JPEG is not supported");
    }
    std::array<char, JMSG_LENGTH_MAX> message{};
    errors_.format_message(reinterpret_cast<j_common_ptr>(&state_), message.data());
    throw DataError(errors_.msg_code == JERR_SOF_UNSUPPORTED ? "" : "damaged JPEG: ",
                    message.data());
  }

 private:
  static void fail(j_common_ptr state) {
    std::longjmp(static_cast<Library*>(state->client_data)->escape_, 1);
  }

  // libjpeg only warns when it has to make pixels up. Its other warnings, such as stray bytes
  // between segments, are common in good files.
  static void notice(j_common_ptr state, int /*level*/) {
    switch (state->err->msg_code) {
      case JWRN_JPEG_EOF:
        static_cast<Library*>(state->client_data)->reached_end_ = true;
        break;
      case JWRN_HIT_MARKER:
      case JWRN_HUFF_BAD_CODE:
      case JWRN_ARITH_BAD_CODE:
      case JWRN_MUST_RESYNC:
        fail(state);
        break;
      default:
        break;
    }
  }

  jpeg_decompress_struct state_{};
  jpeg_error_mgr errors_{};
  std::jmp_buf escape_{};
  bool reached_end_ = false;
};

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
  explicit JpegDecoder(Bytes file) {
    library_.call([&] {
      jpeg_mem_src(&state_, file.data(), file.size());
      jpeg_save_markers(&state_, exif_marker, 0xFFFF);
      jpeg_read_header(&state_, TRUE);
    });
    check_size(state_.image_height, state_.image_width);
    if (state_.out_color_space == JCS_UNKNOWN) {
      throw DataError("a JPEG of ", state_.num_components, " channels is not supported");
    }
  }

  Header header() const override {
    return {size(), state_.out_color_space == JCS_GRAYSCALE, orientation()};
  }

  Raster raster() override {
    const Pixels pixels = decode(whole(size()));
    Raster stored(size(), pixels.channels);
    for (int y = 0; y < size().height; ++y) {
      std::copy_n(pixels.at(0, y), stored.stride(), stored.row(y));
    }
    return stored;
  }

  Pixels decode(const Rect& region) override {
    const bool has_end = has_end_marker();
    library_.call([&] { jpeg_start_decompress(&state_); });
    // Without its end marker a file may be truncated, and only decoding it all will tell.
    const Rect wanted = has_end && !smooths_blocks() ? widened(region) : whole(size());
    const Rect decoded = seek(wanted);
    const Pixels pixels = read_rows(decoded);
    // With a single Huffman scan, data that was really missed has been reported by now.
    if (library_.reached_end() &&
        (state_.arith_code != 0 || jpeg_has_multiple_scans(&state_) != 0)) {
      library_.throw_error();
    }
    return pixels.part({region.x - decoded.x, region.y - decoded.y, region.width, region.height});
  }

 private:
  Size size() const {
    return {static_cast<int>(state_.image_height), static_cast<int>(state_.image_width)};
  }

  Orientation orientation() const {
    for (const auto* marker = state_.marker_list; marker != nullptr; marker = marker->next) {
      const Bytes data(marker->data, marker->data_length);
      if (text_of(data).starts_with(exif_prefix)) {
        return Orientation::from_exif(data);
      }
    }
    return {};
  }

  /// Searches from the end, where the marker almost always is.
  bool has_end_marker() const {
    const Bytes scans(state_.src->next_input_byte, state_.src->bytes_in_buffer);
    return text_of(scans).rfind("\xFF\xD9") != std::string_view::npos;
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

  Pixels read_rows(const Rect& decoded) {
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
    return {pixels, {decoded.height, decoded.width}, std::min(state_.output_components, 3), stride};
  }

  Library library_;
  jpeg_decompress_struct& state_ = library_.state();
};

}  // namespace

std::unique_ptr<Decoder> open_jpeg(Bytes file) { return std::make_unique<JpegDecoder>(file); }

}  // namespace stoker::image
