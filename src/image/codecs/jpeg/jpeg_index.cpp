#include "image/codecs/jpeg/jpeg_index.h"

#include <algorithm>
#include <limits>

#include "base/lists.h"
#include "image/codecs/jpeg/jpeg_codes.h"
#include "stoker/base/error.h"

namespace stoker::image {
namespace {

constexpr std::size_t header_size = sizeof(std::uint32_t);
constexpr std::size_t max_scan_bytes = std::numeric_limits<std::uint32_t>::max() / 8;
/// In pixels. Narrower tiles would take room and save next to nothing.
constexpr int least_tile_width = 32;

std::size_t entry_size(int components) {
  return sizeof(TileStart::position) + components * sizeof(Predictors::value_type);
}

std::size_t index_size(const Scan& scan, int tile_width) {
  const std::size_t tiles = std::size_t{1} * scan.rows * divide_up(scan.columns, tile_width);
  return header_size + (tiles + 1) * entry_size(scan.components);
}

bool is_restart(std::uint8_t marker) { return (marker & 0xF8) == JPEG_RST0; }

/// Up to the first marker that is not a restart.
Bytes coded_part(Bytes data) {
  std::size_t at = text_of(data).find('\xFF');
  while (at < data.size() - 1 && (data[at + 1] == 0 || is_restart(data[at + 1]))) {
    at = text_of(data).find('\xFF', at + 2);
  }
  return data.first(std::min(at, data.size()));
}

/// Goes through a scan unit by unit, and refuses the flaws that libjpeg would put up with.
class Walker {
 public:
  explicit Walker(const Scan& scan)
      : scan_(scan),
        codes_(scan),
        stuffed_(coded_part(scan.data)),
        bits_(stuffed_.size() + D_MAX_BLOCKS_IN_MCU * DCTSIZE2 * Symbol::max_bytes),
        end_(8 * (unstuff(stuffed_, bits_.data()) - bits_.data())) {}

  /// Returns whether the next unit is sound.
  bool pass_unit() {
    const int interval = scan_.restart_interval;
    if (interval > 0 && unit_ > 0 && unit_ % interval == 0 && !pass_restart()) {
      return false;
    }
    ++unit_;
    for (int block = 0; block < scan_.blocks; ++block) {
      if (!pass_block(block)) {
        return false;
      }
    }
    return position_ <= end_;
  }

  TileStart here() { return {static_cast<std::uint32_t>(8 * catch_up() + position_ % 8), last_}; }

 private:
  bool pass_block(int block) {
    std::uint64_t position = position_;
    const std::uint64_t window = window_at(bits_.data(), position);
    Symbol symbol = codes_.find(codes_.dc_table(block), window);
    last_[scan_.component_of[block]] += symbol.value(window);
    position += symbol.bits;
    const Symbol* table = codes_.ac_table(block);
    for (int next = 1; next < DCTSIZE2 && symbol.bits != 0; next += symbol.count) {
      symbol = codes_.find(table, window_at(bits_.data(), position));
      position += symbol.bits;
    }
    position_ = position;
    return symbol.bits != 0;
  }

  /// The padding has to be ones, since that is how a reader knows that a marker comes.
  bool pass_restart() {
    const bool is_padded = starts_with_restart(window_at(bits_.data(), position_));
    position_ += -position_ % 8;
    if (!is_padded || position_ + restart_bits > end_) {
      return false;
    }
    const std::size_t marker = catch_up();
    const int number = (unit_ / scan_.restart_interval - 1) % 8;
    position_ += restart_bits;
    last_ = {};
    return stuffed_[marker] == 0xFF && stuffed_[marker + 1] == JPEG_RST0 + number;
  }

  /// The byte of the file's data in which the position lies.
  std::size_t catch_up() {
    for (; passed_ < position_ / 8; ++passed_) {
      const bool is_stuffed =
          stuffed_[passed_ + zeros_] == 0xFF && stuffed_[passed_ + zeros_ + 1] == 0;
      zeros_ += is_stuffed ? 1 : 0;
    }
    return passed_ + zeros_;
  }

  const Scan& scan_;
  Codes codes_;
  Bytes stuffed_;
  /// With room for a damaged unit to run over the end.
  std::vector<std::uint8_t> bits_;
  std::uint64_t end_;
  std::uint64_t position_ = 0;
  int unit_ = 0;
  Predictors last_{};
  /// The unstuffed bytes that `catch_up` has passed, and the zeros that were among them.
  std::size_t passed_ = 0;
  std::size_t zeros_ = 0;
};

std::vector<std::uint8_t> walk(const Scan& scan, std::uint32_t tile_width) {
  std::vector<std::uint8_t> index(header_size);
  std::ranges::copy(memory_of(&tile_width), index.begin());
  Walker walker(scan);
  const auto note_start = [&] {
    const TileStart start = walker.here();
    append_all(index, memory_of(&start).first(entry_size(scan.components)));
  };
  for (int unit = 0; unit < scan.rows * scan.columns; ++unit) {
    if (unit % scan.columns % tile_width == 0) {
      note_start();
    }
    if (!walker.pass_unit()) {
      return {};
    }
  }
  note_start();
  return index;
}

}  // namespace

void throw_wrong_index() { throw DataError("damaged: the JPEG's tile index does not match it"); }

TileIndex::TileIndex(Bytes index, const Scan& scan) : components_(scan.components) {
  tile_width_ = index.size() < header_size ? 0 : load<std::int32_t>(index.data());
  if (tile_width_ < 1 || tile_width_ > scan.columns ||
      index.size() != index_size(scan, tile_width_)) {
    throw_wrong_index();
  }
  entries_ = index.subspan(header_size);
  tiles_in_row_ = divide_up(scan.columns, tile_width_);
  if (start(0, 0) != TileStart()) {
    throw_wrong_index();
  }
}

TileStart TileIndex::start(int row, int tile) const {
  const std::uint8_t* entry = &entries_[(row * tiles_in_row_ + tile) * entry_size(components_)];
  TileStart start{load<std::uint32_t>(entry)};
  for (int component = 0; component < components_; ++component) {
    start.predictors[component] = load<std::uint16_t>(entry + entry_size(component));
  }
  return start;
}

std::vector<std::uint8_t> make_tile_index(const Scan& scan, std::size_t max_bytes) {
  if (scan.data.empty() || scan.data.size() > max_scan_bytes) {
    return {};
  }
  for (int tiles = divide_up(scan.columns * scan.unit.width, least_tile_width); tiles > 0;
       --tiles) {
    const int tile_width = divide_up(scan.columns, tiles);
    if (index_size(scan, tile_width) <= max_bytes) {
      return walk(scan, tile_width);
    }
  }
  return {};
}

}  // namespace stoker::image
