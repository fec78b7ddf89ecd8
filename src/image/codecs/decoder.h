#pragma once

#include <memory>
#include <optional>
#include <string_view>

#include "base/encoding/bytes.h"
#include "base/values/picture.h"
#include "image/codecs/orientation.h"
#include "image/codecs/raster.h"

namespace stoker::image {
namespace coefficients {
class Container;
}

/// What an image file's header says.
struct Header {
  /// Whether only `Decoder::raster` gives all of its numbers.
  bool is_deep() const { return dtype != DType::uint8 || bands > max_channels; }

  /// As stored, before orientation.
  Size size;
  bool grey = false;
  Orientation orientation;
  /// The type of its raster.
  DType dtype = DType::uint8;
  /// The number of channels if they are more than a colour and alpha, and otherwise 0.
  int bands = 0;
};

/// One reading of one image file, whose bytes it borrows. Call either `raster` or `decode`, once.
/// Damage is a DataError.
class Decoder {
 public:
  virtual ~Decoder() = default;

  virtual Header header() const = 0;

  virtual Raster raster() = 0;

  /// Offers to shrink the image by a factor up to `most`, where the format makes that cheaper than
  /// decoding it. Returns the factor. `decode` then takes a region of the `reduced` size.
  virtual int reduce(int /*most*/) { return 1; }

  /// A region of the stored pixels, as 8-bit grey or RGB and perhaps alpha, or bands, unless the
  /// image is deep. They equal that region of a whole decode, and last until the decoder goes or
  /// this thread decodes again.
  virtual Pixels decode(const Rect& region);

  /// The same grey or RGB pixels, each row decoded only when it is read; or null if the format
  /// cannot do that, and then `decode` may still be called.
  virtual RowSource* rows(const Rect& /*region*/) { return nullptr; }

 private:
  Array decoded_;
};

/// Picks the decoder by content, and reads the header.
std::unique_ptr<Decoder> open_decoder(Bytes file);

/// These take a file whose start is that of their format.
std::unique_ptr<Decoder> open_avif(Bytes file);
std::unique_ptr<Decoder> open_bmp(Bytes file);
std::unique_ptr<Decoder> open_gif(Bytes file);
std::unique_ptr<Decoder> open_jpeg(Bytes file);
std::unique_ptr<Decoder> open_jpeg_2000(Bytes file);
std::unique_ptr<Decoder> open_png(Bytes file);
std::unique_ptr<Decoder> open_pnm(Bytes file);
std::unique_ptr<Decoder> open_tiff(Bytes file);
std::unique_ptr<Decoder> open_webp(Bytes file);
/// With a tile index, which is not trusted, so that a region costs only its own tiles.
std::unique_ptr<Decoder> open_indexed_jpeg(Bytes file, Bytes index);
/// Of what a CoefficientFile holds, which is not trusted either.
std::unique_ptr<Decoder> open_coefficients(const coefficients::Container& stored);

bool is_bmp(Bytes start);
bool is_pnm(Bytes start);

[[noreturn]] void throw_truncated(std::string_view format);

/// Throws DataError if so many pixels take over 4 GiB, or over 256 MiB and are out of all
/// proportion to their file, so that a few bytes cannot claim the machine's memory.
void check_decoded_size(Size size, std::size_t bytes_per_pixel, std::size_t file_size);

/// The name of the image format that a file's first 32 bytes show, or empty. It also knows common
/// formats that cannot be decoded, so that they can be refused by name.
std::string_view format_of(Bytes start);

/// A copy of a file's bytes.
Array array_of(std::string_view bytes);

/// Decodes a whole file and drops the pixels. A crop can miss damage that this finds.
void validate(Bytes file);

/// The JPEG file of grey or RGB pixels, with chroma at half resolution.
Array encode_jpeg(const Pixels& pixels, int quality);

/// The value that `from_bytes` and `mask_from_bytes` make.
class ImageFile : public Picture {
 public:
  ImageFile(Array bytes, Kind kind) : Picture(kind), bytes_(std::move(bytes)) {}
  /// A JPEG image and its tile index.
  ImageFile(Array bytes, Array index)
      : Picture(Kind::image), bytes_(std::move(bytes)), index_(std::move(index)) {}

  virtual std::unique_ptr<Decoder> open() const;
  /// Empty if there is none.
  Bytes index() const { return index_ ? index_->bytes() : Bytes(); }

  Array decode() const override;
  Array decode_as_mask(const Encoded* image, bool orient) const override;
  bool is_label_map(std::string_view field) const override;
  std::string_view lossy_format() const override;
  Shape shape() const override;
  Bytes bytes() const override { return bytes_.bytes(); }
  Bytes held() const override { return bytes_.bytes(); }

 private:
  Array bytes_;
  std::optional<Array> index_;
};

}  // namespace stoker::image
