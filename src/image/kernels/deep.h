#pragma once

#include "image/fusion/move.h"
#include "image/kernels/render.h"

/// Deep images are arrays of height x width x channels that are not uint8, or have over 4 channels.
/// A fill is on the scale of 8 bits for levels, and is the value itself for measurements.
namespace stoker::image {

/// A region in new memory. If the number of channels is another, they become grey (1) or RGB (3).
Array deep_part(const Array& pixels, const Rect& region, int channels);

/// As `render`, with `input` in place of the job's, and its type where that writes uint8.
void render_deep(const RenderJob& job, const Array& input);

/// As `warped`.
Array warped_deep(const Array& pixels, const Affine& back, Size size, Interpolation interpolation,
                  Fill fill);

}  // namespace stoker::image
