#pragma once

#include <array>
#include <cstdint>

#include "image/codecs/jpeg/jpeg_scan.h"

namespace stoker::image {

/// At least the next 57 bits of unstuffed data, from the highest down. That holds any two symbols.
inline std::uint64_t window_at(const std::uint8_t* data, std::uint64_t position) {
  return __builtin_bswap64(load<std::uint64_t>(data + position / 8)) << (position % 8);
}

/// A Huffman code and the bits of the value that follow it.
struct Symbol {
  /// Above any symbol's.
  static constexpr int max_bytes = 4;

  /// The value, if the symbol starts `window`.
  std::uint16_t value(std::uint64_t window) const { return (window >> (-bits & 63)) + offset; }

  /// What turns all of its bits, read as a number, into the value modulo 2^16.
  std::uint16_t offset;
  /// Of code and value together. Zero if there is no symbol.
  std::uint8_t bits;
  /// The coefficients that it stands for: the value and the zeros before it. The end of a block
  /// has 64, which is as many as can be left.
  std::uint8_t count;
};

/// The Huffman tables of a scan, as look-up tables. A table is known by its first entry.
class Codes {
 public:
  static constexpr int lookup_bits = 10;

  /// Throws DataError if a table has more codes than their lengths allow.
  explicit Codes(const Scan& scan);
  Codes(const Codes&) = delete;
  Codes& operator=(const Codes&) = delete;

  /// The tables of a block of a unit.
  const Symbol* dc_table(int block) const { return dc_tables_[block]; }
  const Symbol* ac_table(int block) const { return ac_tables_[block]; }
  /// One in which `find_short` finds nothing.
  const Symbol* no_table() const { return symbols_.data(); }

  /// The symbol that starts `window`. There is none for a code that is not in the table.
  Symbol find(const Symbol* table, std::uint64_t window) const {
    const Symbol symbol = find_short(table, window);
    return symbol.bits != 0 ? symbol : find_long(table, window);
  }
  /// Its two halves: the symbols that the first `lookup_bits` tell, and the others.
  static const Symbol& find_short(const Symbol* table, std::uint64_t window) {
    return table[window >> (64 - lookup_bits)];
  }
  Symbol find_long(const Symbol* table, std::uint64_t window) const;

 private:
  static constexpr int max_length = 16;
  static constexpr int table_count = 1 + 2 * NUM_HUFF_TBLS;

  struct Table {
    const JHUFF_TBL* source = nullptr;
    bool is_dc = false;
    /// By length: the 16 bits below which a code is no longer than that,
    std::array<std::uint32_t, max_length + 1> limit;
    /// and what turns such a code into its place among the table's values.
    std::array<std::int32_t, max_length + 1> shift;
  };

  const Symbol* prepare(int number, const JHUFF_TBL* source, bool is_dc);

  // Only the tables in use are filled.
  std::array<Symbol, table_count << lookup_bits> symbols_;
  std::array<Table, table_count> tables_;
  std::array<const Symbol*, D_MAX_BLOCKS_IN_MCU> dc_tables_{};
  std::array<const Symbol*, D_MAX_BLOCKS_IN_MCU> ac_tables_{};
};

}  // namespace stoker::image
