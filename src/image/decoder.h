#pragma once

#include <memory>
#include <string_view>

#include "base/bytes.h"
#include "image/orientation.h"
#include "image/pixels.h"

namespace stoker::image {

/// What an image file's header says.
struct Header {
  /// As stored, before orientation.
  Size size;
  bool grey = false;
  Orientation orientation;
};

/// One reading of one image file, whose bytes it borrows. Damage is a DataError.
class Decoder {
 public:
  virtual ~Decoder() = default;

  virtual Header header() const = 0;

  /// Decodes a region of the stored pixels, as grey or RGB, into this thread's scratch memory.
  /// They equal that region of a whole decode. Call it once.
  virtual Pixels decode(const Rect& region) = 0;
};

/// Picks the decoder by content, and reads the header.
std::unique_ptr<Decoder> open_decoder(Bytes file);
std::unique_ptr<Decoder> open_jpeg(Bytes file);
std::unique_ptr<Decoder> open_png(Bytes file);

/// The name of the image format that a file's first 16 bytes show, or empty. It also knows common
/// formats that cannot be decoded, so that they can be refused by name.
std::string_view format_of(Bytes start);

/// Decodes a whole file and drops the pixels. A crop can miss damage that this finds.
void validate(Bytes file);

/// The JPEG file of grey or RGB pixels, with chroma at half resolution.
Array encode_jpeg(const Pixels& pixels, int quality);

/// The value that `from_bytes` makes.
class ImageFile final : public Encoded {
 public:
  explicit ImageFile(Array bytes) : bytes_(std::move(bytes)) {}

  Array decode() const override;
  Shape shape() const override;
  Bytes bytes() const override { return bytes_.bytes(); }

 private:
  Array bytes_;
};

}  // namespace stoker::image
