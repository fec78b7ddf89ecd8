#pragma once

#include <string>

#include "stoker/base/array.h"

namespace stoker {

struct JpegOptions {
  /// How many luma pixels share a chroma pixel, across and down.
  int sampling_x = 2;
  int sampling_y = 2;
  bool progressive = false;
  bool arithmetic = false;
  int restart_interval = 0;
  /// An EXIF orientation, or 0 for no EXIF data.
  int orientation = 0;
  int quality = 75;
  /// The sampling factors of Cb, which are otherwise 1 like those of Cr.
  int blue_x = 1;
  int blue_y = 1;
  bool optimize = false;
};

/// The JPEG file of height x width x 1 or 3 pixels.
std::string encode_jpeg(const Array& pixels, const JpegOptions& options = {});

}  // namespace stoker
