#pragma once

#include <array>
#include <functional>
#include <span>
#include <utility>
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

/// A stored form that is left in its file.
struct Unread {
  std::size_t size = 0;
  /// Fills `bytes` with those from `offset` on. Threads may call it at once.
  std::function<void(std::size_t offset, std::span<std::uint8_t> bytes)> fetch;
};

/// Reads the stored form of a JPEG, which it borrows and does not trust. Damage is a DataError.
class Container {
 public:
  static bool starts(Bytes stored);
  /// The stored form of these bands, of all components in order.
  static Array write(const Wrapping& wrapping, std::span<const std::vector<std::uint8_t>> bands);

  /// Checks all but the bands.
  explicit Container(Bytes stored);
  /// The same, and it borrows `stored` to fetch the bands that are asked for.
  explicit Container(const Unread& stored);

  const Wrapping& wrapping() const { return wrapping_; }
  /// The scan whose header, that of the wrapping, the library has just read.
  Scan scan(JpegLibrary& library) const;

  /// Gets the bands from `first` to `last` of a component ready, with one read. They last until
  /// this thread asks for more of that component, of any image.
  void fetch_bands(int component, int first, int last) const;
  /// Checks one of those bands, and finds its groups from `first` on. It touches no other band.
  void find_groups(int band, int first, std::span<Group> groups) const;

 private:
  /// Of a stored form of `size` bytes, given as much of its start as there is of the head.
  void read_head(Bytes head, std::size_t size);
  /// Where a band starts and ends among the bands.
  std::pair<std::size_t, std::size_t> bounds_of(int band) const;
  /// The `group_slack` bytes after it can be read too.
  Bytes bytes_of_band(int band) const;

  /// It has one of the two, and with the latter a copy of the head.
  Bytes stored_;
  const Unread* unread_ = nullptr;
  Array head_;
  /// For each component, what has been fetched and where among the bands that starts.
  mutable std::array<std::pair<Bytes, std::size_t>, max_components> fetched_;

  Bytes directory_;
  Wrapping wrapping_;
  std::size_t bands_at_ = 0;
  std::size_t bands_size_ = 0;
};

}  // namespace stoker::image::coefficients
