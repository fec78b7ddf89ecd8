#pragma once

#include <functional>
#include <string_view>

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

  /// Whether, in a field of this name beside a photo, it holds class numbers and not colours.
  virtual bool is_label_map(std::string_view /*field*/) const { return false; }
  /// The name of its format, if that changes the stored numbers.
  virtual std::string_view lossy_format() const { return {}; }

  /// The bytes that it keeps in memory. They are those of `bytes`, unless that has to make the
  /// file.
  virtual std::span<const std::uint8_t> held() const { return bytes(); }

 private:
  Kind kind_;
};

/// What a Picture holds, and the bytes of any other value.
std::span<const std::uint8_t> held_by(const Encoded& value);

/// The array of a mask field that is still encoded. It has to be asked for while its image is
/// encoded too, since only the file says how the image is turned.
Array decoded_mask(const Sample& sample, const Field& mask, bool orient = true);

/// Replaces every encoded mask by that array, and so every label map under another name.
void decode_masks(Sample& sample, bool orient = true);

/// Whether a mask is still in a file, such as a JPEG, whose levels are not class numbers.
bool has_lossy_mask(const Sample& sample);
/// Throws DataError for one.
void refuse_lossy_masks(const Sample& sample);

/// Decodes the sample, and calls a user's function that replaces its fields. That gets a lossy
/// mask's levels, so that it can threshold them, and it is an error if it does not.
void call_on_decoded(Sample& sample, const std::function<void()>& function);

}  // namespace stoker
