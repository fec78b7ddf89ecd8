#pragma once

#include "image/codecs/orientation.h"

namespace stoker::image {

/// From the chunks of a file that has a PNG's signature. They may follow the pixels, where libspng
/// would find them too late.
Orientation png_orientation(Bytes file);

}  // namespace stoker::image
