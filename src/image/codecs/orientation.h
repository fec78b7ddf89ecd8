#pragma once

#include "base/encoding/bytes.h"
#include "image/pixels.h"

namespace stoker::image {

/// Marks EXIF data in a JPEG. Some writers copy it to other formats along with the data.
inline constexpr std::string_view exif_prefix("Exif\0\0", 6);

/// How stored pixels are turned upright: one of the eight EXIF orientations.
class Orientation {
 public:
  Orientation() = default;
  /// From 1 to 8. Any other value means upright.
  explicit Orientation(unsigned exif_value);

  /// Reads it from EXIF data, with or without that prefix, or if that has none from an XMP packet.
  /// Data that is damaged or says nothing means upright, as it does to image viewers.
  static Orientation from_metadata(Bytes exif, Bytes xmp);

  Size upright_size(Size stored) const;
  /// Where a region of the upright image lies among the stored pixels.
  Rect stored_region(Rect upright, Size stored) const;
  /// The pixels turned upright, in this thread's scratch memory if they have to move.
  Pixels turn(const Pixels& stored) const;
  /// The same for height x width, perhaps x channels, of any type; in new memory if they move.
  Array turn(const Array& stored) const;
  /// What turns upright pixels into stored ones.
  Orientation inverse() const;

  bool operator==(const Orientation&) const = default;

 private:
  // An upright position becomes a stored one by swapping x and y, and then mirroring.
  bool swap_ = false;
  bool mirror_x_ = false;
  bool mirror_y_ = false;
};

}  // namespace stoker::image
