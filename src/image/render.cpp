#include "image/render.h"

#include <algorithm>
#include <cstddef>

// Highway includes this file once for each instruction set.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "image/render.cpp"
#include <hwy/foreach_target.h>

#include <hwy/highway.h>

#include "image/resize_row-inl.h"
#include "image/store_row-inl.h"

HWY_BEFORE_NAMESPACE();
namespace stoker::image::HWY_NAMESPACE {

template <int channels>
void copy_mirrored(const std::uint8_t* input, int width, std::uint8_t* output) {
  for (std::ptrdiff_t x = width - 1; x >= 0; --x, output += channels) {
    std::copy_n(input + x * channels, channels, output);
  }
}

void copy_row(const RenderJob& job, int row, std::uint8_t* output) {
  constexpr std::array mirror = {copy_mirrored<1>, copy_mirrored<2>, copy_mirrored<3>,
                                 copy_mirrored<4>};
  const Pixels& input = job.input;
  const std::uint8_t* pixels = input.at(0, job.flip_vertical ? input.size.height - 1 - row : row);
  if (job.flip_horizontal) {
    mirror[input.channels - 1](pixels, input.size.width, output);
  } else {
    std::copy_n(pixels, input.size.width * input.channels, output);
  }
}

void render_rows(const RenderJob& job) {
  const std::ptrdiff_t channels = job.input.channels;
  const std::ptrdiff_t length = job.size.width * channels;
  const std::ptrdiff_t visible_begin = job.visible.x * channels;
  const std::ptrdiff_t visible_end = visible_begin + job.visible.width * channels;
  thread_local Scratch<std::uint8_t> scratch;
  std::uint8_t* line = scratch.get(length + vector_slack);
  const RowResizer resizer(job);
  const RowStore store(job);
  for (int y = 0; y < job.size.height; ++y) {
    const int row = y - job.visible.y;
    const bool is_padding = row < 0 || row >= job.visible.height;
    if (!is_padding && job.vertical != nullptr) {
      resizer.resize(row, line + visible_begin);
    } else if (!is_padding) {
      copy_row(job, row, line + visible_begin);
    }
    std::fill(line, line + (is_padding ? visible_end : visible_begin), job.fill);
    std::fill(line + visible_end, line + length, job.fill);
    store.write(line, y);
  }
}

}  // namespace stoker::image::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace stoker::image {

HWY_EXPORT(render_rows);

void render(const RenderJob& job) { HWY_DYNAMIC_DISPATCH(render_rows)(job); }

}  // namespace stoker::image
#endif
