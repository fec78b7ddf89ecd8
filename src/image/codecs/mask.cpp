// Image files as masks: their stored numbers, turned to line up with their image.
#include <compare>

#include "image/codecs/decoder.h"
#include "stoker/base/error.h"

namespace stoker::image {
namespace {

/// A mask may be stored as the photo's pixels are, or have been drawn on the upright photo, as in
/// labelling tools. If turning makes a wide photo tall, or a tall one wide, the shapes tell which.
bool was_drawn_upright(Size mask, const Header& image) {
  const auto form_of = [](Size size) { return size.width <=> size.height; };
  const Size upright = image.orientation.upright_size(image.size);
  return upright != image.size && form_of(mask) == form_of(upright);
}

/// An image that cannot be read is reported when its own turn comes, and not as the mask's fault.
Header header_of(const Encoded* image) {
  try {
    if (const auto* file = dynamic_cast<const ImageFile*>(image)) {
      return file->open()->header();
    }
    return dynamic_cast<const Picture*>(image) == nullptr ? Header()
                                                          : open_decoder(image->bytes())->header();
  } catch (const DataError&) {
    return {};
  }
}

}  // namespace

Array ImageFile::decode_as_mask(const Encoded* image, bool orient) const {
  const std::unique_ptr<Decoder> decoder = open_decoder(bytes());
  const Header own = decoder->header();
  const Header photo = header_of(image);
  Array mask = decoder->raster().samples;
  if (mask.shape()[2] == 1) {
    mask = mask.view({mask.dtype(), {own.size.height, own.size.width}});
  }
  if (own.orientation == Orientation() && !was_drawn_upright(own.size, photo)) {
    return orient ? photo.orientation.turn(mask) : mask;
  }
  mask = own.orientation.turn(mask);
  return orient ? mask : photo.orientation.inverse().turn(mask);
}

}  // namespace stoker::image
