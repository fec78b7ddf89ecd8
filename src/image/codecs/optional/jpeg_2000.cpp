#include <openjpeg.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdio>
#include <new>

#include "base/encoding/text.h"
#include "base/values/elements.h"
#include "image/codecs/decoder.h"
#include "stoker/base/error.h"

namespace stoker::image {
namespace {

/// The contents of the first box of this type among those of a JP2 file or of another box.
std::optional<Bytes> find_box(Bytes boxes, std::string_view type) {
  while (boxes.size() >= 8) {
    std::uint64_t size = load_big_endian(boxes.first(4));
    const std::size_t start = size == 1 ? 16 : 8;
    if (size == 1 && boxes.size() >= start) {
      size = __builtin_bswap64(load<std::uint64_t>(&boxes[8]));
    } else if (size == 0) {
      size = boxes.size();
    }
    if (size < start || size > boxes.size()) {
      break;
    }
    if (text_of(boxes.subspan(4, 4)) == type) {
      return boxes.subspan(start, size - start);
    }
    boxes = boxes.subspan(size);
  }
  return std::nullopt;
}

/// What the boxes say of the components. OpenJPEG tells that only once it has decoded them.
struct Jp2Boxes {
  static constexpr std::uint32_t srgb = 16;
  static constexpr std::uint32_t grey = 17;
  static constexpr std::uint32_t sycc = 18;

  /// A bare codestream has none.
  explicit Jp2Boxes(Bytes file) : codestream(file) {
    if (file[0] == 0xFF) {
      return;
    }
    codestream = find_box(file, "jp2c").value_or(Bytes());
    const Bytes header = find_box(file, "jp2h").value_or(Bytes());
    has_palette = find_box(header, "pclr").has_value();
    if (const Bytes color = find_box(header, "colr").value_or(Bytes());
        color.size() >= 7 && color[0] == 1) {
      color_space = load_big_endian(color.subspan(3, 4));
    }
    // A count, and then for each channel its number, its type and what it belongs to.
    const Bytes channels = find_box(header, "cdef").value_or(Bytes());
    for (std::size_t at = 2; at + 6 <= channels.size(); at += 6) {
      const std::uint32_t type = load_big_endian(channels.subspan(at + 2, 2));
      has_alpha = has_alpha || type == 1 || type == 2;
    }
  }

  Bytes codestream;
  /// 0 if it is not given by number.
  std::uint32_t color_space = 0;
  bool has_palette = false;
  bool has_alpha = false;
};

template <typename Level>
void copy_component(const opj_image_comp_t& component, int channel, const Raster& raster,
                    std::int64_t greatest) {
  const Size size = raster.size();
  Level* output = raster.samples.values<Level>().data() + channel;
  for (int y = 0; y < size.height; ++y) {
    const OPJ_INT32* row =
        component.data + std::size_t{std::min(y / component.dy, component.h - 1)} * component.w;
    for (int x = 0; x < size.width; ++x, output += raster.channels()) {
      const OPJ_INT32 value = row[std::min(x / component.dx, component.w - 1)];
      *output = static_cast<Level>(std::min<std::int64_t>(value, greatest));
    }
  }
}

template <typename Level>
void sycc_to_rgb(const Raster& raster) {
  const std::span<Level> levels = raster.samples.values<Level>();
  const double middle = (raster.max_level + 1) / 2.0;
  for (std::size_t at = 0; at < levels.size(); at += raster.channels()) {
    const double grey = levels[at];
    const double blue = levels[at + 1] - middle;
    const double red = levels[at + 2] - middle;
    const std::array colors = {grey + 1.402 * red, grey - 0.344136 * blue - 0.714136 * red,
                               grey + 1.772 * blue};
    std::ranges::transform(colors, &levels[at], [&](double color) {
      return static_cast<Level>(std::lround(std::clamp<double>(color, 0, raster.max_level)));
    });
  }
}

class Jpeg2000Decoder final : public Decoder {
 public:
  explicit Jpeg2000Decoder(Bytes file) : file_(file), boxes_(file) {
    // OpenJPEG leaves tiles black that are missing whole.
    if (text_of(boxes_.codestream).rfind("\xFF\xD9") == std::string_view::npos) {
      throw_truncated("JPEG 2000");
    }
    read_header();
    const opj_image_comp_t& first = image_->comps[0];
    channels_ = static_cast<int>(image_->numcomps);
    bits_ = static_cast<int>(first.prec);
    header_.size = checked_size(first.h, first.w);
    header_.dtype = bits_ > 16 ? DType::int32 : first.sgnd != 0 ? DType::int16 : level_type(bits_);
    const bool has_alpha =
        boxes_.has_alpha && has_levels(header_.dtype) && (channels_ == 2 || channels_ == 4);
    header_.bands = channels_ == 1 || channels_ == 3 || has_alpha ? 0 : channels_;
    header_.grey = channels_ < 3 && header_.bands == 0;
    check_supported();
  }

  Header header() const override { return header_; }

  Raster raster() override {
    check(opj_decode(codec_.get(), stream_.get(), image_.get()));
    check(opj_end_decompress(codec_.get(), stream_.get()));
    check(static_cast<OPJ_BOOL>(std::ssize(components()) == channels_ &&
                                std::ranges::all_of(components(), has_samples)));
    const Size size = header_.size;
    const bool is_levels = has_levels(header_.dtype);
    Raster stored = is_levels
                        ? Raster(size, channels_, bits_)
                        : Raster(Array({header_.dtype, {size.height, size.width, channels_}}));
    stored.has_bands = header_.bands > 0;
    with_element_type(header_.dtype, [&]<typename Level>(Level /*zero*/) {
      for (int channel = 0; channel < channels_; ++channel) {
        copy_component<Level>(components()[channel], channel, stored,
                              is_levels ? stored.max_level : INT32_MAX);
      }
    });
    if (is_sycc()) {
      (bits_ > 8 ? sycc_to_rgb<std::uint16_t> : sycc_to_rgb<std::uint8_t>)(stored);
    }
    return stored;
  }

 private:
  static Jpeg2000Decoder& at(void* self) { return *static_cast<Jpeg2000Decoder*>(self); }

  static OPJ_SIZE_T read(void* output, OPJ_SIZE_T wanted, void* self) {
    const Bytes rest = at(self).file_.subspan(at(self).position_);
    const std::size_t count = std::min(wanted, rest.size());
    std::copy_n(rest.begin(), count, static_cast<std::uint8_t*>(output));
    at(self).position_ += static_cast<OPJ_OFF_T>(count);
    return rest.empty() ? static_cast<OPJ_SIZE_T>(-1) : count;
  }

  static OPJ_BOOL seek(OPJ_OFF_T position, void* self) {
    at(self).position_ = std::clamp<OPJ_OFF_T>(position, 0, std::ssize(at(self).file_));
    return static_cast<OPJ_BOOL>(at(self).position_ == position);
  }

  static OPJ_OFF_T skip(OPJ_OFF_T count, void* self) {
    return seek(at(self).position_ + count, self) == OPJ_FALSE ? -1 : count;
  }

  static void note_error(const char* message, void* self) {
    if (auto& first = at(self).first_error_; first[0] == 0) {
      std::snprintf(first.data(), first.size(), "%s", message);
    }
  }

  static bool has_samples(const opj_image_comp_t& component) {
    return component.data != nullptr && component.w > 0 && component.h > 0;
  }

  std::span<const opj_image_comp_t> components() const { return {image_->comps, image_->numcomps}; }

  void check(OPJ_BOOL succeeded) const {
    if (succeeded == OPJ_FALSE) {
      throw DataError("damaged or truncated JPEG 2000: ",
                      first_error_[0] == 0 ? "it cannot be decoded" : trim(first_error_.data()));
    }
  }

  void read_header() {
    constexpr OPJ_SIZE_T buffer_size = 1 << 14;
    codec_.reset(opj_create_decompress(file_[0] == 0xFF ? OPJ_CODEC_J2K : OPJ_CODEC_JP2));
    stream_.reset(opj_stream_create(buffer_size, OPJ_TRUE));
    if (!codec_ || !stream_) {
      throw std::bad_alloc();
    }
    opj_set_error_handler(codec_.get(), note_error, this);
    opj_stream_set_user_data(stream_.get(), this, nullptr);
    opj_stream_set_user_data_length(stream_.get(), file_.size());
    opj_stream_set_read_function(stream_.get(), read);
    opj_stream_set_seek_function(stream_.get(), seek);
    opj_stream_set_skip_function(stream_.get(), skip);
    opj_dparameters_t parameters{};
    opj_set_default_decoder_parameters(&parameters);
    check(opj_setup_decoder(codec_.get(), &parameters));
    opj_image_t* image = nullptr;
    const OPJ_BOOL succeeded = opj_read_header(stream_.get(), codec_.get(), &image);
    image_.reset(image);
    check(succeeded);
  }

  /// Only chroma is ever subsampled, which tells a bare codestream's colour space.
  bool is_sycc() const {
    return channels_ >= 3 && header_.bands == 0 && has_levels(header_.dtype) &&
           (boxes_.color_space == Jp2Boxes::sycc ||
            (boxes_.color_space == 0 && components()[1].dx > 1));
  }

  void check_supported() const {
    if (boxes_.has_palette) {
      throw DataError("a JPEG 2000 with a palette is not supported");
    }
    if (const std::uint32_t space = boxes_.color_space;
        space != 0 && space != Jp2Boxes::srgb && space != Jp2Boxes::grey && !is_sycc()) {
      throw DataError("a JPEG 2000 of colour space ", space,
                      " is not supported, only grey, sRGB and sYCC");
    }
    const opj_image_comp_t& first = components()[0];
    const auto is_like_first = [&](const opj_image_comp_t& component) {
      return component.prec == first.prec && component.sgnd == first.sgnd;
    };
    if (first.dx != 1 || first.dy != 1 || !std::ranges::all_of(components(), is_like_first)) {
      throw DataError("a JPEG 2000 whose components differ in depth, or whose first is ",
                      "subsampled, is not supported");
    }
  }

  Bytes file_;
  OPJ_OFF_T position_ = 0;
  Jp2Boxes boxes_;
  std::array<char, 256> first_error_{};
  std::unique_ptr<opj_codec_t, void (*)(opj_codec_t*)> codec_{nullptr, opj_destroy_codec};
  std::unique_ptr<opj_stream_t, void (*)(opj_stream_t*)> stream_{nullptr, opj_stream_destroy};
  std::unique_ptr<opj_image_t, void (*)(opj_image_t*)> image_{nullptr, opj_image_destroy};
  Header header_;
  int channels_ = 0;
  int bits_ = 0;
};

}  // namespace

std::unique_ptr<Decoder> open_jpeg_2000(Bytes file) {
  return std::make_unique<Jpeg2000Decoder>(file);
}

}  // namespace stoker::image
