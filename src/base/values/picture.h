#pragma once

#include "stoker/base/sample.h"

namespace stoker {

/// An encoded image file. What it decodes to depends on its field: colours in an image field, and
/// in a mask field the stored numbers, turned as the sample's image is.
class Picture : public Encoded {
 public:
  explicit Picture(Kind kind) : kind_(kind) {}

  /// Image or mask: what `decode` gives, and the kind of a field that declares none.
  Kind kind() const { return kind_; }

  /// As the mask of `image`, which may be null. It lines up with the upright image, or without
  /// `orient` with the image's stored pixels.
  virtual Array decode_as_mask(const Encoded* image, bool orient) const = 0;

 private:
  Kind kind_;
};

/// The array of a mask field that is still encoded. It has to be asked for while its image is
/// encoded too, since only the file says how the image is turned.
Array decoded_mask(const Sample& sample, const Field& mask, bool orient = true);

/// Replaces every encoded mask by that array.
void decode_masks(Sample& sample, bool orient = true);

}  // namespace stoker
