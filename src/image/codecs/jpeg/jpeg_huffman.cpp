#include "image/codecs/jpeg/jpeg_huffman.h"

// There are no vectors here, but Highway's better targets bring the faster shifts of BMI2.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "image/codecs/jpeg/jpeg_huffman.cpp"
#include <hwy/foreach_target.h>

#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace stoker::image::HWY_NAMESPACE {

/// Where in a block the last of so many coefficients goes. Beyond 64 that is its last place, which
/// is how the end of a block writes a harmless zero, and a damaged one stays within bounds.
constexpr std::array<std::uint8_t, 2 * DCTSIZE2> places = [] {
  std::array<std::uint8_t, 2 * DCTSIZE2> result{};
  result.fill(DCTSIZE2 - 1);
  // The zigzag goes along the diagonals, up the even ones and down the odd ones.
  for (int diagonal = 0, count = 1; diagonal < 2 * DCTSIZE - 1; ++diagonal) {
    for (int step = 0; step <= diagonal; ++step) {
      const int row = diagonal % 2 == 0 ? diagonal - step : step;
      if (row < DCTSIZE && diagonal - row < DCTSIZE) {
        result[count++] = row * DCTSIZE + diagonal - row;
      }
    }
  }
  return result;
}();

/// What changes with each symbol, apart from the lane so that it can stay in registers.
struct Cursor {
  Lane& lane;
  std::uint64_t position = lane.position;
  JCOEF* block = lane.begin;
  /// How many of the block's coefficients are behind it.
  std::size_t done = 0;
  /// The block's AC table, or none once the row is over.
  const Symbol* table = nullptr;
  int next_in_unit = 0;
};

class LaneDecoder {
 public:
  LaneDecoder(const Scan& scan, const Codes& codes, const std::uint8_t* data)
      : scan_(scan), codes_(codes), data_(data) {}

  HWY_INLINE bool run(std::array<Lane, lane_count>& lanes) {
    Cursor first{lanes[0]};
    Cursor second{lanes[1]};
    start_block(first);
    start_block(second);
    while (first.table != codes_.no_table() || second.table != codes_.no_table()) {
      advance(first);
      advance(second);
    }
    lanes[0].position = first.position;
    lanes[1].position = second.position;
    return is_sound_;
  }

 private:
  /// A window holds two symbols.
  HWY_INLINE void advance(Cursor& cursor) {
    std::uint64_t window = window_at(data_, cursor.position);
    take_symbol(cursor, window);
    take_symbol(cursor, window);
  }

  HWY_INLINE void take_symbol(Cursor& cursor, std::uint64_t& window) {
    if (const Symbol& symbol = Codes::find_short(cursor.table, window);
        HWY_LIKELY(symbol.bits != 0)) {
      store(symbol, cursor, window);
    } else if (cursor.table == codes_.no_table()) {
      return;
    } else if (const Symbol rare = codes_.find_long(cursor.table, window); rare.bits != 0) {
      store(rare, cursor, window);
    } else {
      fail(cursor);
    }
    if (HWY_UNLIKELY(cursor.done >= DCTSIZE2)) {
      cursor.block += DCTSIZE2;
      window = start_block(cursor);
    }
  }

  static HWY_INLINE void store(const Symbol& symbol, Cursor& cursor, std::uint64_t& window) {
    const std::uint64_t bits = symbol.bits;
    cursor.done += symbol.count;
    cursor.block[places[cursor.done]] = static_cast<JCOEF>(symbol.value(window));
    cursor.position += bits;
    window <<= bits;
  }

  /// Takes the DC coefficient, and any restart before it. Returns a window with one more symbol.
  HWY_INLINE std::uint64_t start_block(Cursor& cursor) {
    if (HWY_UNLIKELY(cursor.block == cursor.lane.end)) {
      cursor.table = codes_.no_table();
      return 0;
    }
    std::uint64_t window = window_at(data_, cursor.position);
    if (HWY_UNLIKELY(starts_with_restart(window))) {
      cursor.position += -cursor.position % 8 + restart_bits;
      cursor.lane.predictors = {};
      window = window_at(data_, cursor.position);
    }
    const int block = cursor.next_in_unit;
    const Symbol symbol = codes_.find(codes_.dc_table(block), window);
    *cursor.block = static_cast<JCOEF>(cursor.lane.predictors[scan_.component_of[block]] +=
                                       symbol.value(window));
    cursor.position += symbol.bits;
    cursor.done = 1;
    cursor.table = codes_.ac_table(block);
    cursor.next_in_unit = block + 1 == scan_.blocks ? 0 : block + 1;
    if (HWY_UNLIKELY(symbol.bits == 0)) {
      fail(cursor);
    }
    return window << symbol.bits;
  }

  HWY_INLINE void fail(Cursor& cursor) {
    cursor.table = codes_.no_table();
    is_sound_ = false;
  }

  const Scan& scan_;
  const Codes& codes_;
  const std::uint8_t* data_;
  bool is_sound_ = true;
};

bool run_lanes(const Scan& scan, const Codes& codes, const std::uint8_t* data,
               std::array<Lane, lane_count>& lanes) {
  return LaneDecoder(scan, codes, data).run(lanes);
}

}  // namespace stoker::image::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace stoker::image {

HWY_EXPORT(run_lanes);

bool decode_lanes(const Scan& scan, const Codes& codes, const std::uint8_t* data,
                  std::array<Lane, lane_count>& lanes) {
  return HWY_DYNAMIC_DISPATCH(run_lanes)(scan, codes, data, lanes);
}

}  // namespace stoker::image
#endif
