// Prints a digest of what each family of image kernels makes of the same random inputs, for each
// instruction set. scripts/neon.sh compares them across CPUs, so it needs no other library.
#include <hwy/highway.h>
#include <hwy/targets.h>

#include <algorithm>
#include <iostream>
#include <random>

#include "image/codecs/coefficients/kernels.h"
#include "image/kernels/kernels.h"
#include "image/kernels/render.h"

namespace stoker::image {
namespace {

/// Draws inputs and takes in outputs.
class Trial {
 public:
  int pick(int low, int high) { return low + static_cast<int>(engine_() % (high - low + 1)); }
  float share() { return static_cast<float>(pick(0, 1000)) / 1000; }

  Array noise(Size size, int channels) {
    Array pixels({DType::uint8, {size.height, size.width, channels}});
    std::ranges::generate(pixels.bytes(), [&] { return pick(0, 255); });
    return pixels;
  }
  Size any_size(int most_rows, int most_columns) {
    const int height = pick(1, most_rows);
    return {height, pick(1, most_columns)};
  }

  /// FNV-1a.
  void add(Bytes bytes) {
    for (const std::uint8_t byte : bytes) {
      digest_ = (digest_ ^ byte) * 0x100000001B3;
    }
  }
  std::uint64_t digest() const { return digest_; }

 private:
  std::mt19937 engine_{1};  // NOLINT(cert-msc32-c, cert-msc51-cpp)
  std::uint64_t digest_ = 0xCBF29CE484222325;
};

void try_groups(Trial& trial) {
  using namespace coefficients;  // NOLINT(google-build-using-namespace)
  constexpr std::size_t count = 3;
  std::vector<std::uint8_t> band;
  for (std::size_t group = 0; group < count; ++group) {
    GroupValues values{};
    const int bits = trial.pick(0, 10);
    for (auto& slice : values.slices) {
      const int most = (1 << trial.pick(0, bits)) - 1;
      std::ranges::generate(slice, [&] { return trial.pick(-most, most); });
    }
    write_group(values, band);
  }
  band.resize(band.size() + group_slack);
  Bytes rest = band;
  std::array<Group, count> groups;
  std::ranges::generate(groups, [&] { return take_group(rest).value_or(Group()); });
  Steps steps;
  std::ranges::generate(steps, [&] { return trial.pick(1, 6); });
  constexpr std::size_t stride = (count + 1) * group_samples;
  std::array<std::uint8_t, group_samples * stride> samples{};
  GroupValues values;
  if (!sample_kernels()->decode_groups(groups, steps, samples.data(), stride) ||
      !unpack_group(groups[0], values)) {
    std::abort();
  }
  trial.add(memory_of(&values));
  for (std::size_t y = 0; y < group_samples; ++y) {
    trial.add(Bytes(samples).subspan(y * stride, count * group_samples));
  }
}

void try_sample_rows(Trial& trial) {
  const coefficients::SampleKernels& kernels = *coefficients::sample_kernels();
  const int count = trial.pick(1, 200);
  const Array input = trial.noise({3, count + 2 + coefficients::sample_slack}, 1);
  const auto row = [&](int y) { return pixels_of(input).at(1, y); };
  std::vector<std::uint8_t> output(input.bytes().size());
  kernels.blend_row({row(0), row(1)}, count, trial.pick(1, 2), output.data());
  trial.add(Bytes(output).first(count));
  kernels.double_row({row(0), row(1)}, count, {8, 7}, output.data());
  trial.add(Bytes(output).first(std::size_t{2} * count));
  kernels.convert_row({row(0), row(1), row(2)}, count, output.data());
  trial.add(Bytes(output).first(std::size_t{3} * count));
}

void try_resize(Trial& trial) {
  const int channels = trial.pick(1, max_channels);
  const Array pixels = trial.noise(trial.any_size(40, 200), channels);
  RenderJob job{.input = pixels_of(pixels), .size = trial.any_size(20, 90)};
  const auto filter = static_cast<Interpolation>(trial.pick(0, 2));
  Taps columns;
  Taps rows;
  columns.compute(job.input.size.width, job.size.width, 0, job.size.width, trial.pick(0, 1) == 1,
                  filter);
  rows.compute(job.input.size.height, job.size.height, 0, job.size.height, false, filter);
  job.horizontal = &columns;
  job.vertical = &rows;
  job.visible = whole(job.size);
  job.format = {trial.pick(0, 1) == 1,
                trial.pick(0, 1) == 1,
                {123.7F, 116.3F, 103.5F, 1},
                {0.017F, 0.0175F, 0.0174F, 3}};
  const Array output({job.format.as_float ? DType::float32 : DType::uint8,
                      {job.size.height, job.size.width, channels}});
  job.output = output.data();
  render(job);
  trial.add(output.bytes());
}

void try_colors(Trial& trial) {
  const Array pixels = trial.noise(trial.any_size(9, 90), 3);
  const float scale = 2 * trial.share();
  scale_levels(pixels, scale, static_cast<float>((1 - scale) * mean_grey(pixels)));
  scale_saturation(pixels, 2 * trial.share());
  shift_hue(pixels, trial.share() - 0.5F);
  trial.add(pixels.bytes());
}

void try_warps(Trial& trial) {
  constexpr std::array<float, 3> taps = {0.25F, 0.5F, 0.25F};
  const Array pixels = trial.noise(trial.any_size(30, 60), 3);
  Affine back = Affine::shift(trial.share(), -2);
  back.xy = trial.share();
  back.yx = -trial.share();
  for (const Interpolation filter : {Interpolation::nearest, Interpolation::bilinear}) {
    trial.add(warped(pixels, back, trial.any_size(30, 60), filter, {}).bytes());
  }
  trial.add(convolved(pixels, {taps}).bytes());
}

void print_digests(std::int64_t target) {
  std::cout << hwy::TargetName(target) << ":" << std::hex;
  for (const auto family : {try_groups, try_sample_rows, try_resize, try_colors, try_warps}) {
    Trial trial;
    for (int round = 0; round < 500; ++round) {
      family(trial);
    }
    std::cout << " " << trial.digest();
  }
  std::cout << "\n";
}

}  // namespace
}  // namespace stoker::image

int main() {
#ifdef HWY_COMPILE_ONLY_STATIC
  stoker::image::print_digests(HWY_STATIC_TARGET);
#else
  for (const std::int64_t target : hwy::SupportedAndGeneratedTargets()) {
    hwy::SetSupportedTargetsForTest(target);
    if (stoker::image::coefficients::sample_kernels() != nullptr) {
      stoker::image::print_digests(target);
    }
  }
#endif
}
