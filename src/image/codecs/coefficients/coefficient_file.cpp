#include "image/codecs/coefficients/coefficient_file.h"

#include <algorithm>

#include "base/encoding/checksum.h"
#include "base/lists.h"
#include "image/codecs/coefficients/block_reader.h"
#include "image/codecs/coefficients/overflow.h"
#include "image/codecs/jpeg/jpeg_storage.h"
#include "stoker/base/error.h"
#include "stoker/image/codec.h"

namespace stoker::image::coefficients {
namespace {

using StoredBands = std::vector<std::vector<std::uint8_t>>;

/// Sizes are stored in 32 bits, and the bands may be a few times larger than the file.
constexpr std::size_t max_file_size = std::size_t{1} << 28;

/// The coefficients of a file whose header the library has read.
class FileBlocks {
 public:
  explicit FileBlocks(JpegLibrary& library) : library_(library) {
    library_.call([&] { arrays_ = jpeg_read_coefficients(&library_.state()); });
  }

  JBLOCKROW row(int component, int y) const {
    auto* common = reinterpret_cast<j_common_ptr>(&library_.state());
    JBLOCKROW blocks = nullptr;
    library_.call([&] {
      blocks = *common->mem->access_virt_barray(common, arrays_[component], y, 1, FALSE);
    });
    return blocks;
  }

 private:
  JpegLibrary& library_;
  jvirt_barray_ptr* arrays_ = nullptr;
};

/// `rows` are null below the last row of blocks. Lanes without a block cost least with no detail
/// and the predicted DC coefficient.
GroupValues gather_group(const std::array<JBLOCKROW, group_side>& rows, int left, int columns) {
  GroupValues values{};
  for (int x = 0; x < group_side; ++x) {
    for (int y = 0; y < group_side; ++y) {
      const int lane = lane_of(x, y);
      if (rows[y] == nullptr || left + x >= columns) {
        values.slices[0][lane] = values.slices[0][predictor_of(lane)];
        continue;
      }
      for (int at = 0; at < block_size; ++at) {
        values.slices[at][lane] = rows[y][left + x][at];
      }
    }
  }
  return values;
}

/// False if a block does not suit.
bool add_bands(const FileBlocks& blocks, const Scan& scan, int component, StoredBands& bands) {
  const Grid grid(scan, component);
  const JQUANT_TBL& table = *scan.state->comp_info[component].quant_table;
  for (int top = 0; top < grid.blocks.height; top += group_side) {
    std::array<JBLOCKROW, group_side> rows{};
    for (int y = 0; y < std::min(group_side, grid.blocks.height - top); ++y) {
      rows[y] = blocks.row(component, top + y);
      if (!std::all_of(rows[y], rows[y] + grid.blocks.width, [&](const JBLOCK& block) {
            return is_in_range(block) && !may_overflow(block, table.quantval);
          })) {
        return false;
      }
    }
    std::vector<std::uint8_t>& band = bands.emplace_back();
    for (int left = 0; left < grid.blocks.width; left += group_side) {
      write_group(gather_group(rows, left, grid.blocks.width), band);
    }
  }
  return true;
}

/// The scan of the file that the container stands for, or nothing if libjpeg cannot write it.
std::optional<Array> scan_of(const Container& container) {
  JpegLibrary library;
  library.read_header(container.wrapping().header);
  const Scan scan = container.scan(library);
  BlockReader reader(container, scan,
                     {0, 0, scan.columns * scan.unit.width, scan.rows * scan.unit.height});
  return write_scan(library, [&](int component, int y, std::span<JBLOCK> row) {
    for (int x = 0; x < std::ssize(row); ++x) {
      reader.read(component, x, y, row[x]);
      if (!is_in_range(row[x])) {
        throw_damaged("one is too large for a JPEG");
      }
    }
  });
}

/// Nothing unless the file is baseline, and coding its coefficients again gives the same scan.
std::optional<Array> stored_form(Bytes file) {
  JpegLibrary library;
  library.read_header(file);
  const std::optional<Scan> scan = Scan::of(library);
  if (!scan || !is_supported(*scan)) {
    return std::nullopt;
  }
  const FileBlocks blocks(library);
  StoredBands bands;
  for (int component = 0; component < scan->components; ++component) {
    if (!add_bands(blocks, *scan, component, bands)) {
      return std::nullopt;
    }
  }
  Wrapping wrapping{.header = file.first(file.size() - scan->data.size())};
  const std::optional<Array> again = scan_of(Container(Container::write(wrapping, bands).bytes()));
  if (!again) {
    return std::nullopt;
  }
  // Encoders pad the last byte differently, and it may have a stuffed zero.
  const Bytes written = again->bytes();
  wrapping.scan_size = std::ranges::mismatch(written, scan->data).in1 - written.begin();
  wrapping.trailer = scan->data.subspan(wrapping.scan_size);
  wrapping.checksum = checksum(file);
  return wrapping.scan_size + 2 >= written.size() ? std::optional(Container::write(wrapping, bands))
                                                  : std::nullopt;
}

std::shared_ptr<const CoefficientFile> with_pixels(Bytes file, const Array& pixels) {
  try {
    const std::optional<Array> stored = stored_form(file);
    return stored && open_coefficients(Container(stored->bytes()))->raster().samples == pixels
               ? std::make_shared<CoefficientFile>(*stored)
               : nullptr;
  } catch (const DataError&) {  // Coefficients are read past the last pixel, where decoding stops.
    return nullptr;
  }
}

}  // namespace

Array restored_file(const Container& container) {
  const Wrapping& wrapping = container.wrapping();
  const std::optional<Array> scan = scan_of(container);
  std::vector<std::uint8_t> file;
  if (scan && wrapping.scan_size <= scan->bytes().size()) {
    append_all(file, wrapping.header);
    append_all(file, scan->bytes().first(wrapping.scan_size));
    append_all(file, wrapping.trailer);
  }
  if (file.empty() || checksum(file) != wrapping.checksum) {
    throw_damaged("they do not give the file that they were taken from");
  }
  return Array::of(file);
}

}  // namespace stoker::image::coefficients

namespace stoker::image {

std::shared_ptr<const CoefficientFile> CoefficientFile::of(Bytes file, bool may_rewrite) {
  if (format_of(file) != "JPEG") {
    return nullptr;
  }
  const Array pixels = open_decoder(file)->raster().samples;
  if (file.size() > coefficients::max_file_size) {
    return nullptr;
  }
  if (auto stored = coefficients::with_pixels(file, pixels); stored || !may_rewrite) {
    return stored;
  }
  const std::optional<Array> baseline = rewrite_as_baseline(file);
  return baseline ? coefficients::with_pixels(baseline->bytes(), pixels) : nullptr;
}

Bytes CoefficientFile::bytes() const {
  const std::lock_guard lock(mutex_);
  if (!file_) {
    file_ = coefficients::restored_file(coefficients::Container(held()));
  }
  return file_->bytes();
}

std::unique_ptr<Decoder> UnreadCoefficientFile::open() const {
  using coefficients::Container;
  std::unique_lock lock(reading_);
  const bool is_read = all_.has_value();
  lock.unlock();
  return open_coefficients(is_read ? Container(all_->bytes()) : Container(stored_));
}

Bytes UnreadCoefficientFile::held() const {
  const std::lock_guard lock(reading_);
  if (!all_) {
    all_ = read_all_();
  }
  return all_->bytes();
}

std::shared_ptr<const Encoded> from_held(std::string_view bytes) {
  return coefficients::Container::starts(bytes_of(bytes))
             ? std::make_shared<CoefficientFile>(array_of(bytes))
             : from_bytes(bytes);
}

}  // namespace stoker::image
