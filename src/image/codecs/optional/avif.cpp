#include <new>

#include "image/codecs/decoder.h"
#include "image/codecs/optional/avif_library.h"
#include "image/kernels/deep.h"
#include "stoker/base/error.h"

namespace stoker::image {
namespace {

/// The format gives no say to the orientation in EXIF or XMP.
Orientation avif_orientation(const AvifTransforms& transforms) {
  // By quarter turns: without a mirror, and with one about each axis.
  constexpr std::array<std::array<unsigned, 3>, 4> exif_values = {
      {{1, 4, 2}, {8, 5, 7}, {3, 2, 4}, {6, 7, 5}}};
  const bool turns = (transforms.flags & AvifTransforms::has_rotation) != 0;
  const bool mirrors = (transforms.flags & AvifTransforms::has_mirror) != 0;
  return Orientation(exif_values[turns ? transforms.quarter_turns % 4 : 0]
                                [mirrors ? 1 + transforms.mirror_axis % 2 : 0]);
}

/// Of an animation it gives the first frame.
class AvifDecoder final : public Decoder {
 public:
  explicit AvifDecoder(Bytes file) : reader_(library_.create(), library_.destroy) {
    if (!reader_) {
      throw std::bad_alloc();
    }
    reader_->strict_flags = 0;  // They would refuse files of older encoders that decode well.
    check(library_.set_bytes(reader_.get(), file.data(), file.size()));
    check(library_.parse(reader_.get()));
    header_ = current_header();
  }

  Header header() const override { return header_; }

  Raster raster() override {
    check(library_.decode_next(reader_.get()));
    const Header found = current_header();
    if (found.size != header_.size || found.dtype != header_.dtype || found.grey != header_.grey) {
      throw DataError("damaged AVIF: its pixels are not of the size and type in its header");
    }
    // Without room for alpha, libavif would multiply the colours by it.
    Raster colors(header_.size, reader_->image->alpha_plane == nullptr ? 3 : 4,
                  header_.dtype == DType::uint8 ? 8 : 16);
    check(library_.is_before_1() ? convert<AvifRgb<6>>(colors) : convert<AvifRgb<7>>(colors));
    return header_.grey ? Raster(deep_part(colors.samples, whole(header_.size), 1)) : colors;
  }

 private:
  void check(int result) const {
    if (result != 0) {
      throw DataError("damaged or truncated AVIF: ", library_.describe(result));
    }
  }

  Header current_header() const {
    const AvifImage& image = *reader_->image;
    return {checked_size(image.height, image.width), image.format == AvifImage::grey_format,
            avif_orientation(library_.transforms_of(image)),
            level_type(static_cast<int>(image.depth))};
  }

  template <typename Target>
  int convert(const Raster& colors) const {
    Target target{};
    library_.set_defaults(&target, reader_->image);
    target.depth = 8 * size_of(header_.dtype);
    target.format = colors.channels() == 4 ? Target::rgba_format : Target::rgb_format;
    target.pixels = colors.row(0);
    target.stride = colors.stride();
    return library_.to_rgb(reader_->image, &target);
  }

  const AvifLibrary& library_ = AvifLibrary::get();
  std::unique_ptr<AvifReader, void (*)(AvifReader*)> reader_;
  Header header_;
};

}  // namespace

const AvifLibrary& AvifLibrary::get() {
  static const auto* const library = new AvifLibrary{
      // Threads may use it while the process exits.
      {{"libavif.so.16", "libavif.so.15"},
       "AVIF images need the system's libavif, 0.11 or 1.x, which was not found; install it with "
       "'sudo apt-get install libavif16' (libavif15 on Debian 12) or 'sudo dnf install libavif'"}};
  return *library;
}

std::unique_ptr<Decoder> open_avif(Bytes file) { return std::make_unique<AvifDecoder>(file); }

}  // namespace stoker::image
