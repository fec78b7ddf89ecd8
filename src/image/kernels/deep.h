#pragma once

#include "image/kernels/render.h"

/// Images of 16 bits a channel. They are rare, so this is plain code beside the SIMD path.
namespace stoker::image {

/// A region of uint16 pixels, height x width x channels, in new memory. If their number of channels
/// is another, they become grey (1) or RGB (3).
Array deep_part(const Array& pixels, const Rect& region, int channels);

/// As `render`, with `input` in place of the job's, and uint16 where that writes uint8. The job's
/// fill, offset and scale are still on the scale of 8 bits.
void render_deep(const RenderJob& job, const Array& input);

}  // namespace stoker::image
