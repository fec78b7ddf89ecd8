#pragma once

#include <vector>

#include "image/codecs/coefficients/container.h"
#include "image/codecs/coefficients/kernels.h"

namespace stoker::image::coefficients {

/// One component of a region, at the image's resolution. It decodes a band when a row needs it, and
/// keeps no more than two, so they stay in the cache.
class Plane {
 public:
  Plane(const Container& container, const Scan& scan, int component, const Rect& region);

  /// The region's part of a row of the image, with `sample_slack`. It lasts until the next call.
  const std::uint8_t* row(int y);

 private:
  /// The first sample that the region covers, in a row of the component as it is stored.
  const std::uint8_t* stored_row(int y);
  void decode_band(int number, std::uint8_t* samples);
  const std::uint8_t* interpolated_row(int y);

  const Container& container_;
  const SampleKernels& kernels_ = *sample_kernels();
  int first_band_;
  Steps steps_{};
  Rect region_;
  /// In samples, and the pixels that each stands for.
  Size size_;
  Size ratio_;
  /// Otherwise subsampled samples are repeated.
  bool interpolates_;
  int first_group_ = 0;
  std::vector<Group> groups_;

  std::ptrdiff_t stride_ = 0;
  std::uint8_t* samples_ = nullptr;
  std::uint8_t* upsampled_ = nullptr;
  /// Which bands are in `samples_`.
  std::array<int, 2> bands_ = {-1, -1};
};

/// The pixels of a region, as libjpeg's accurate decoder gives them. It needs `sample_kernels`, and
/// borrows the container. One a thread may exist at a time.
class RowReader final : public RowSource {
 public:
  RowReader(const Container& container, const Scan& scan, const Rect& region);

  void read(int y, std::uint8_t* row) override;

 private:
  const SampleKernels& kernels_ = *sample_kernels();
  Rect region_;
  std::vector<Plane> planes_;
};

}  // namespace stoker::image::coefficients
