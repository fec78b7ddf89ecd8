#pragma once

#include <span>
#include <vector>

#include "image/codecs/coefficients/group.h"
#include "image/codecs/jpeg/jpeg_scan.h"

namespace stoker::image::coefficients {

inline constexpr int max_components = 3;

[[noreturn]] void throw_damaged(std::string_view cause);

/// Whether a scan is grey or YCbCr, with quantization tables and whole ratios of subsampling.
bool is_supported(const Scan& scan);

/// How a component of a supported scan is cut up. A band is a row of groups.
struct Grid {
  Grid() = default;
  Grid(const Scan& scan, int component);

  /// The component's blocks in an MCU, and in all of them.
  Size unit;
  Size blocks;
  Size groups;
  /// The bands of the components before it.
  int first_band = 0;
};

/// What a JPEG file has besides its coefficients.
struct Wrapping {
  /// Up to the scan's data, and after as much of that as the coefficients give.
  Bytes header;
  std::size_t scan_size = 0;
  Bytes trailer;
  /// Of the whole file.
  std::uint64_t checksum = 0;
};

/// Reads the stored form of a JPEG, which it borrows and does not trust. Damage is a DataError.
class Container {
 public:
  static bool starts(Bytes stored);
  /// The stored form of these bands, of all components in order.
  static Array write(const Wrapping& wrapping, std::span<const std::vector<std::uint8_t>> bands);

  /// Checks all but the bands.
  explicit Container(Bytes stored);

  const Wrapping& wrapping() const { return wrapping_; }
  /// The scan whose header, that of the wrapping, the library has just read.
  Scan scan(JpegLibrary& library) const;

  /// Checks one band, and finds its groups from `first` on. It touches no other band.
  void find_groups(int band, int first, std::span<Group> groups) const;

 private:
  Bytes directory_;
  Wrapping wrapping_;
  Bytes bands_;
};

}  // namespace stoker::image::coefficients
