// A JPEG that is stored as its coefficients. Checksums are mended, so that inputs get past them.
#include "base/encoding/checksum.h"
#include "fuzz/reading.h"
#include "fuzz/target.h"
#include "image/codecs/coefficients/coefficient_file.h"
#include "image/codecs/coefficients/container.h"
#include "image/fusion/view.h"
#include "support/jpeg_writer.h"
#include "support/support.h"

namespace stoker::fuzz {
namespace {

using image::CoefficientFile;
using image::coefficients::Container;

/// From docs/reference/pack-format.md.
constexpr std::size_t directory_offset = 40;
constexpr std::size_t band_entry_size = 12;

/// Where the bands start, and how many there are.
std::pair<std::size_t, std::size_t> bands_in(Bytes stored) {
  const auto [header, scan, trailer, count] = load<std::array<std::uint32_t, 4>>(&stored[24]);
  return {directory_offset + count * band_entry_size + header + trailer, count};
}

std::size_t band_end(Bytes stored, std::size_t band) {
  return bands_in(stored).first +
         load<std::uint32_t>(&stored[directory_offset + band * band_entry_size]);
}

Seeds stored_seeds() {
  Seeds seeds;
  for (const std::string& file :
       {encode_jpeg(noise(35, 40, 3), {.quality = 15, .optimize = true}),
        encode_jpeg(noise(9, 70, 3), {.sampling_y = 1, .restart_interval = 2, .optimize = true}),
        encode_jpeg(noise(20, 9, 3), {.sampling_x = 1, .orientation = 6, .optimize = true}),
        encode_jpeg(noise(9, 9, 3), {.sampling_x = 4, .sampling_y = 1, .blue_x = 2}),
        encode_jpeg(noise(8, 16, 1), {.quality = 100, .optimize = true})}) {
    seeds.emplace_back(text_of(CoefficientFile::of(bytes_of(file), false)->held()));
  }
  return seeds;
}

Array resized_corner(image::View view) {
  const auto [height, width] = view.size();
  view.crop({width / 3, height / 2, width - width / 3, height - height / 2});
  view.resize({5, 7});
  return view.to_array();
}

void compare_crop(const CoefficientFile& file) {
  expect(resized_corner(image::View(file)) == resized_corner(image::View(file.decode())),
         "a crop has the pixels of the whole image");
}

void compare_unread(Bytes stored) {
  const auto fetch = [&](std::size_t offset, std::span<std::uint8_t> bytes) {
    expect(offset + bytes.size() <= stored.size(), "nothing beyond the part is fetched");
    std::ranges::copy(stored.subspan(offset, bytes.size()), bytes.begin());
  };
  const image::UnreadCoefficientFile file({stored.size(), fetch}, nullptr);
  if (is_small(file.open()->header())) {
    compare_crop(file);
  }
}

void run_stored(const std::string& input) {
  const Array copy = array_of(input);
  const std::span<std::uint8_t> stored = copy.bytes();
  if (Container::starts(stored) && bands_in(stored).first <= stored.size()) {
    const auto [head_size, count] = bands_in(stored);
    for (std::size_t band = 0, begin = head_size; band < count; begin = band_end(stored, band++)) {
      if (const std::size_t end = band_end(stored, band); begin <= end && end <= stored.size()) {
        const std::uint64_t sum = checksum(stored.subspan(begin, end - begin), band);
        std::memcpy(&stored[directory_offset + band * band_entry_size + 4], &sum, sizeof(sum));
      }
    }
    const std::uint64_t sum = checksum(stored.first(head_size).subspan(16));
    std::memcpy(&stored[8], &sum, sizeof(sum));
  }
  tolerate([&] { compare_unread(stored); });
  if (const CoefficientFile file(copy); is_small(file.open()->header())) {
    tolerate([&] { compare_crop(file); });
    read_image(file);  // This also writes the file again, and decodes it at a smaller scale.
  }
}

/// The file's header and then each band, so that they can change their sizes.
Seeds band_seeds() {
  Seeds seeds = stored_seeds();
  for (std::string& seed : seeds) {
    const Bytes stored = bytes_of(seed);
    std::string parts(text_of(Container(stored).wrapping().header));
    const auto [head_size, count] = bands_in(stored);
    for (std::size_t band = 0, begin = head_size; band < count; begin = band_end(stored, band++)) {
      parts += concat(separator, seed.substr(begin, band_end(stored, band) - begin));
    }
    seed = parts;
  }
  return seeds;
}

void run_bands(const std::string& input) {
  const std::vector<std::string> parts = parts_of(input, 2);
  std::vector<std::vector<std::uint8_t>> bands;
  for (const std::string& part : std::span(parts).subspan(1)) {
    bands.emplace_back(part.begin(), part.end());
  }
  // With none of its scan, the file is just its header.
  const Bytes header = bytes_of(parts[0]);
  const CoefficientFile file(Container::write({header, 0, {}, checksum(header)}, bands));
  if (is_small(file.open()->header())) {
    compare_crop(file);
    file.bytes();
  }
}

}  // namespace

std::vector<Target> coefficient_targets() {
  return {{"coefficients", stored_seeds, run_stored}, {"coefficient_bands", band_seeds, run_bands}};
}

}  // namespace stoker::fuzz
