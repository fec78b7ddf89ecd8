#include "image/kernels/render.h"

#include <hwy/targets.h>

#include "support/support.h"

namespace stoker::image {
namespace {

int weight_of(const Taps& taps, int pixel, int tap) {
  return static_cast<std::int16_t>(taps.weights[pixel * taps.pairs + tap / 2] >> (16 * (tap % 2)));
}

/// The scalar reference: one level of the visible part, straight from the definition.
int reference_level(const RenderJob& job, int x, int y, int channel) {
  const Pixels& input = job.input;
  if (job.horizontal == nullptr) {
    return input.at(job.flip_horizontal ? input.size.width - 1 - x : x,
                    job.flip_vertical ? input.size.height - 1 - y : y)[channel];
  }
  int total = 0;
  for (int across = 0; across < 2 * job.horizontal->pairs; ++across) {
    int blended = 0;
    for (int down = 0; down < 2 * job.vertical->pairs; ++down) {
      if (weight_of(*job.horizontal, x, across) * weight_of(*job.vertical, y, down) != 0) {
        blended +=
            weight_of(*job.vertical, y, down) *
            input.at(job.horizontal->first[x] + across, job.vertical->first[y] + down)[channel];
      }
    }
    total += weight_of(*job.horizontal, x, across) * ((blended + 128) >> 8);
  }
  return std::clamp((total + (1 << 19)) >> 20, 0, 255);
}

void render_reference(const RenderJob& job) {
  const int channels = job.input.channels;
  const auto [height, width] = job.size;
  for (int index = 0; index < height * width * channels; ++index) {
    const int pixel = job.format.planar ? index % (height * width) : index / channels;
    const int channel = job.format.planar ? index / (height * width) : index % channels;
    const int x = pixel % width - job.visible.x;
    const int y = pixel / width - job.visible.y;
    const bool is_visible = x >= 0 && x < job.visible.width && y >= 0 && y < job.visible.height;
    const int level = is_visible ? reference_level(job, x, y, channel) : job.fill;
    if (job.format.as_float) {
      static_cast<float*>(job.output)[index] =
          (static_cast<float>(level) - job.format.offset[channel]) * job.format.scale[channel];
    } else {
      static_cast<std::uint8_t*>(job.output)[index] = level;
    }
  }
}

/// The output with guard bytes on both sides, at an odd alignment.
std::vector<std::uint8_t> output_of(RenderJob job, void (*renderer)(const RenderJob&),
                                    std::size_t guard) {
  const std::size_t elements = job.size.height * job.size.width * job.input.channels;
  std::vector<std::uint8_t> memory(2 * guard + elements * (job.format.as_float ? 4 : 1), 0xA5);
  job.output = &memory[guard];
  renderer(job);
  return memory;
}

void expect_every_target_agrees(const RenderJob& job) {
  const std::size_t guard = 64 + pick(0, 15) * (job.format.as_float ? 4 : 1);
  const auto expected = output_of(job, render_reference, guard);
  for (const auto target : hwy::SupportedAndGeneratedTargets()) {
    hwy::SetSupportedTargetsForTest(target);
    EXPECT_TRUE(output_of(job, render, guard) == expected) << hwy::TargetName(target);
  }
  hwy::SetSupportedTargetsForTest(0);
}

TEST(Render, EverySimdTargetAgreesWithTheScalarReference) {
  check_property(
      [] {
        const Array pixels =
            noise(pick(1, 24), pick(1, pick(0, 1) == 0 ? 12 : 200), pick(1, 4), pick(0, 99));
        RenderJob job;
        job.input = pixels_of(pixels);
        job.visible = {pick(0, 1) * pick(1, 5), pick(0, 2), job.input.size.width,
                       job.input.size.height};
        job.flip_horizontal = pick(0, 1) == 1;
        job.flip_vertical = pick(0, 1) == 1;
        Taps columns;
        Taps rows;
        if (pick(0, 3) > 0) {
          job.visible.width = pick(1, 90);
          job.visible.height = pick(1, 20);
          const auto interpolation = static_cast<Interpolation>(pick(0, 2));
          columns.compute(job.input.size.width, job.visible.width, 0, job.visible.width,
                          job.flip_horizontal, interpolation);
          rows.compute(job.input.size.height, job.visible.height, 0, job.visible.height,
                       job.flip_vertical, interpolation);
          job.horizontal = &columns;
          job.vertical = &rows;
        }
        job.size = {job.visible.y + job.visible.height + pick(0, 1),
                    job.visible.x + job.visible.width + pick(0, 3)};
        job.fill = pick(0, 255);
        job.format = {pick(0, 1) == 1,
                      pick(0, 1) == 1,
                      {123.7F, 116.3F, 103.5F, 1},
                      {0.017F, 0.0175F, 0.0174F, 3}};
        expect_every_target_agrees(job);
      },
      1000);
}

TEST(Taps, WeightsAddUpToOneAndMirrorExactly) {
  check_property(
      [] {
        const int input = pick(1, 600);
        const int output = pick(1, 60);
        Taps taps;
        taps.compute(input, output, 0, output, false);
        std::vector<int> dense(static_cast<std::size_t>(input) * output);
        for (int pixel = 0; pixel < output; ++pixel) {
          int sum = 0;
          for (int tap = 0; tap < 2 * taps.pairs && taps.first[pixel] + tap < input; ++tap) {
            sum += dense[pixel * input + taps.first[pixel] + tap] = weight_of(taps, pixel, tap);
          }
          ASSERT_EQ(sum, 1 << weight_bits);
        }
        EXPECT_TRUE(std::equal(dense.begin(), dense.end(), dense.rbegin()));
      },
      500);
}

}  // namespace
}  // namespace stoker::image
