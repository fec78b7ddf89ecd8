#include "image/kernels/render.h"

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstring>

// Highway includes this file once for each instruction set.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "image/kernels/render.cpp"
#include <hwy/foreach_target.h>

#include <hwy/highway.h>

#include "image/kernels/resize_row-inl.h"
#include "image/kernels/store_row-inl.h"

HWY_BEFORE_NAMESPACE();
namespace stoker::image::HWY_NAMESPACE {

/// It may write a byte too many.
template <int channels>
void copy_mirrored(const std::uint8_t* input, int width, std::uint8_t* output) {
  // Three bytes go as a word of four, except for the last pixel, after which the input may end.
  constexpr std::size_t moved = std::bit_ceil(std::size_t{channels});
  std::memcpy(output, input + std::ptrdiff_t{width - 1} * channels, channels);
  for (std::ptrdiff_t x = width - 2; x >= 0; --x) {
    output += channels;
    std::memcpy(output, input + x * channels, moved);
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

/// Writes row `y` of the output as interleaved levels, and perhaps `vector_slack` more.
void make_line(const RenderJob& job, const RowResizer& resizer, int y, std::uint8_t* line) {
  const std::ptrdiff_t channels = job.input.channels;
  std::uint8_t* visible = line + job.visible.x * channels;
  std::uint8_t* end = line + job.size.width * channels;
  const int row = y - job.visible.y;
  if (row < 0 || row >= job.visible.height) {
    std::fill(line, end, job.fill);
    return;
  }
  if (job.vertical != nullptr) {
    resizer.resize(row, visible);
  } else {
    copy_row(job, row, visible);
  }
  std::fill(line, visible, job.fill);
  std::fill(visible + job.visible.width * channels, end, job.fill);
}

/// Whether the input's rows are the output's, and follow each other without a gap.
bool is_ready_to_store(const RenderJob& job) {
  return job.vertical == nullptr && !job.flip_horizontal && !job.flip_vertical &&
         job.visible == whole(job.size) &&
         job.input.stride == std::ptrdiff_t{job.size.width} * job.input.channels;
}

void render_rows(const RenderJob& job) {
  // Short rows are stored several at a time, as one long row.
  constexpr std::ptrdiff_t band_bytes = 4096;
  const std::ptrdiff_t length = std::ptrdiff_t{job.size.width} * job.input.channels;
  const auto band_rows = static_cast<int>(std::max<std::ptrdiff_t>(band_bytes / length, 1));
  thread_local Scratch<std::uint8_t> scratch;
  std::uint8_t* band = scratch.get(band_rows * length + vector_slack);
  const RowResizer resizer(job);
  const RowStore store(job, band_rows);
  for (int top = 0; top < job.size.height; top += band_rows) {
    const int rows = std::min(band_rows, job.size.height - top);
    if (is_ready_to_store(job)) {
      store.write(job.input.at(0, top), top, rows);
      continue;
    }
    for (int row = 0; row < rows; ++row) {
      store.prefetch(top + row + band_rows);
      make_line(job, resizer, top + row, band + row * length);
    }
    store.write(band, top, rows);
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
