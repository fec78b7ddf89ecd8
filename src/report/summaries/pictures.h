#pragma once

#include <string>

#include "stoker/base/array.h"

/// Pictures to log, and as `data:` addresses, which a page can show without any other file.
namespace stoker::reporting {

/// An image to log, in new memory, as uint8 height x width x channels. See `Run::log_image`.
Array as_picture(const Array& image);

/// Of uint8 pixels, height x width x channels, exactly.
std::string png_address(const Array& pixels);

/// The same, but shrunk to at most 640 pixels a side, and as a JPEG where that is much smaller.
std::string photo_address(const Array& pixels);

}  // namespace stoker::reporting
