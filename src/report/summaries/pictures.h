#pragma once

#include <string>

#include "stoker/base/array.h"

/// Pictures as `data:` addresses, which a page can show without any other file.
namespace stoker::reporting {

/// Of uint8 pixels, height x width x channels, exactly.
std::string png_address(const Array& pixels);

/// The same, but shrunk to at most 640 pixels a side, and as a JPEG where that is much smaller.
std::string photo_address(const Array& pixels);

}  // namespace stoker::reporting
