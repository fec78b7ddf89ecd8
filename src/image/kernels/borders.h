#pragma once

#include "image/fusion/move.h"
#include "image/pixels.h"

/// What lies beyond the edges of an image.
namespace stoker::image {

/// The pixel of a row of `length` that is shown at `at`, however far outside that is. With
/// `constant` it is the nearest.
int folded(int at, int length, PaddingMode mode);

/// Throws DataError unless the colour suits an image of so many channels.
void check_fill(const FillColor& color, int channels);

/// A region that may reach outside of `pixels`, which are height x width x channels of any type.
Array with_border(const Array& pixels, const Rect& region, const Fill& fill);

}  // namespace stoker::image
