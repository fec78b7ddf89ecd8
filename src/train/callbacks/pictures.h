#pragma once

#include "stoker/base/array.h"

namespace stoker {

/// An image to log, in new memory, as uint8 height x width x channels. See `Run::log_image`.
Array as_picture(const Array& image);

}  // namespace stoker
