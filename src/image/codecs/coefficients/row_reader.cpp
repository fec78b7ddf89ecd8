#include "image/codecs/coefficients/row_reader.h"

#include <algorithm>

#include "stoker/base/error.h"

namespace stoker::image::coefficients {
namespace {

static_assert(RowSource::slack >= max_components * sample_slack);

/// libjpeg interpolates only where samples are halved, and not across rows of one or two.
bool is_interpolated(Size ratio, Size size) {
  return ratio != Size(1) && ratio.height <= 2 &&
         (ratio.width == 1 || (ratio.width == 2 && size.width > 2));
}

}  // namespace

Plane::Plane(const Container& container, const Scan& scan, int component, const Rect& region)
    : container_(container), first_band_(Grid(scan, component).first_band), region_(region) {
  const jpeg_decompress_struct& state = *scan.state;
  const jpeg_component_info& info = state.comp_info[component];
  ratio_ = {state.max_v_samp_factor / info.v_samp_factor,
            state.max_h_samp_factor / info.h_samp_factor};
  size_ = {divide_up(static_cast<int>(state.image_height), ratio_.height),
           divide_up(static_cast<int>(state.image_width), ratio_.width)};
  interpolates_ = is_interpolated(ratio_, size_);
  std::ranges::transform(zigzag, steps_.begin(), [&](std::uint8_t at) {
    return static_cast<std::int16_t>(state.quant_tbl_ptrs[info.quant_tbl_no]->quantval[at]);
  });

  const int margin = interpolates_ && ratio_.width == 2 ? 1 : 0;
  const int end = std::min(divide_up(region.x + region.width, ratio_.width) + margin, size_.width);
  first_group_ = std::max(region.x / ratio_.width - margin, 0) / group_samples;
  groups_.resize(divide_up(end, group_samples) - first_group_);
  const int reach = interpolates_ && ratio_.height == 2 ? 1 : 0;
  const int top = std::max(region.y / ratio_.height - reach, 0);
  const int bottom =
      std::min((region.y + region.height - 1) / ratio_.height + reach, size_.height - 1);
  container.fetch_bands(component, first_band_ + top / group_samples,
                        first_band_ + bottom / group_samples);

  // Rows start on cache lines, with one between them for what the kernels touch beyond their ends.
  constexpr std::ptrdiff_t line = sample_slack;
  stride_ = divide_up(std::ssize(groups_) * group_samples, line) * line + line;
  const std::ptrdiff_t size = std::ssize(bands_) * group_samples * stride_;
  thread_local std::array<Scratch<std::uint8_t>, max_components> scratch;
  samples_ = scratch[component].get(2 * line + size + region.width + 2 * line) + line;
  samples_ += -reinterpret_cast<std::uintptr_t>(samples_) % line;
  upsampled_ = samples_ + size;
}

void Plane::decode_band(int number, std::uint8_t* samples) {
  container_.find_groups(first_band_ + number, first_group_, groups_);
  if (!kernels_.decode_groups(groups_, steps_, samples, stride_)) {
    throw_damaged(concat("a group of band ", first_band_ + number, " is invalid"));
  }
  if (!interpolates_) {
    return;
  }
  // At the image's sides a sample is its own neighbour. Elsewhere these two are never used.
  const std::ptrdiff_t end = std::min<std::ptrdiff_t>(size_.width - first_group_ * group_samples,
                                                      std::ssize(groups_) * group_samples);
  for (int y = 0; y < group_samples; ++y, samples += stride_) {
    samples[-1] = samples[0];
    samples[end] = samples[end - 1];
  }
}

const std::uint8_t* Plane::stored_row(int y) {
  const int number = y / group_samples;
  const std::ptrdiff_t slot = ratio_.height == 2 ? number % 2 : 0;
  std::uint8_t* samples = samples_ + slot * group_samples * stride_;
  if (bands_[slot] != number) {
    decode_band(number, samples);
    bands_[slot] = number;
  }
  return samples + y % group_samples * stride_ +
         (region_.x / ratio_.width - first_group_ * group_samples);
}

/// The biases alternate as libjpeg's do, so that rounding favours no direction.
const std::uint8_t* Plane::interpolated_row(int y) {
  const int near = y / ratio_.height;
  const int far =
      ratio_.height == 1 ? near : std::clamp(near + (y % 2 == 0 ? -1 : 1), 0, size_.height - 1);
  const Neighbours rows{stored_row(near), stored_row(far)};
  if (ratio_.width == 1) {
    kernels_.blend_row(rows, region_.width, 1 + y % 2, upsampled_);
    return upsampled_;
  }
  const int lead = region_.x % 2;
  kernels_.double_row(rows, divide_up(lead + region_.width, 2),
                      ratio_.height == 1 ? std::array{4, 8} : std::array{8, 7}, upsampled_);
  return upsampled_ + lead;
}

const std::uint8_t* Plane::row(int y) {
  if (interpolates_) {
    return interpolated_row(y);
  }
  const std::uint8_t* samples = stored_row(y / ratio_.height);
  if (ratio_.width == 1) {
    return samples;
  }
  const int lead = region_.x % ratio_.width;
  for (int x = 0; x < lead + region_.width; x += ratio_.width) {
    std::memset(upsampled_ + x, *samples++, MAX_SAMP_FACTOR);
  }
  return upsampled_ + lead;
}

RowReader::RowReader(const Container& container, const Scan& scan, const Rect& region)
    : region_(region) {
  planes_.reserve(scan.components);
  for (int component = 0; component < scan.components; ++component) {
    planes_.emplace_back(container, scan, component, region);
  }
}

void RowReader::read(int y, std::uint8_t* row) {
  y += region_.y;
  if (planes_.size() == 1) {
    std::copy_n(planes_[0].row(y), region_.width, row);
  } else {
    kernels_.convert_row({planes_[0].row(y), planes_[1].row(y), planes_[2].row(y)}, region_.width,
                         row);
  }
}

}  // namespace stoker::image::coefficients
