#include "image/codecs/jpeg/jpeg_codes.h"

#include <algorithm>

#include "stoker/base/error.h"

namespace stoker::image {
namespace {

/// No coefficient of an 8-bit image needs more.
constexpr int max_value_bits = 11;

int value_bits(int meaning, bool is_dc) { return is_dc ? meaning : meaning & 15; }

/// A value whose first bit is 0 is negative, so a code has two symbols.
Symbol symbol_of(int code, int length, int meaning, bool is_dc, bool is_negative) {
  const int size = value_bits(meaning, is_dc);
  if (size > max_value_bits) {
    return {};
  }
  const int run = is_dc ? 0 : meaning >> 4;
  const bool ends_block = !is_dc && size == 0 && run != 15;
  return {static_cast<std::uint16_t>((is_negative ? 1 - (1 << size) : 0) - (code << size)),
          static_cast<std::uint8_t>(length + size),
          static_cast<std::uint8_t>(ends_block ? DCTSIZE2 : run + 1)};
}

/// Enters a code under all the bits that can follow it, if they tell its sign or it has none.
void enter(int code, int length, int meaning, bool is_dc, Symbol* symbols) {
  const int spare_bits = Codes::lookup_bits - length;
  if (spare_bits > 0 || (spare_bits == 0 && value_bits(meaning, is_dc) == 0)) {
    const int count = 1 << spare_bits;
    Symbol* positive = std::fill_n(symbols + (code << spare_bits), count / 2,
                                   symbol_of(code, length, meaning, is_dc, true));
    std::fill_n(positive, count - count / 2, symbol_of(code, length, meaning, is_dc, false));
  }
}

}  // namespace

Codes::Codes(const Scan& scan) {
  std::fill_n(symbols_.begin(), 1 << lookup_bits, Symbol{});
  for (int block = 0; block < scan.blocks; ++block) {
    const int dc = scan.state->comp_info[scan.component_of[block]].dc_tbl_no;
    const int ac = scan.state->comp_info[scan.component_of[block]].ac_tbl_no;
    dc_tables_[block] = prepare(1 + 2 * dc, scan.state->dc_huff_tbl_ptrs[dc], true);
    ac_tables_[block] = prepare(2 + 2 * ac, scan.state->ac_huff_tbl_ptrs[ac], false);
  }
}

const Symbol* Codes::prepare(int number, const JHUFF_TBL* source, bool is_dc) {
  Table& table = tables_[number];
  Symbol* symbols = &symbols_[number << lookup_bits];
  if (table.source != nullptr) {
    return symbols;
  }
  table.source = source;
  table.is_dc = is_dc;
  std::fill_n(symbols, 1 << lookup_bits, Symbol{});
  for (int length = 1, code = 0, place = 0; length <= max_length; ++length, code *= 2) {
    const int end = code + source->bits[length];
    if (end >= 1 << length) {  // A code of all ones is not allowed either.
      throw DataError("damaged JPEG: a Huffman table has too many codes");
    }
    table.limit[length] = end << (max_length - length);
    table.shift[length] = place - code;
    for (; code < end; ++code) {
      enter(code, length, source->huffval[place++], is_dc, symbols);
    }
  }
  return symbols;
}

Symbol Codes::find_long(const Symbol* table, std::uint64_t window) const {
  const Table& codes = tables_[(table - symbols_.data()) >> lookup_bits];
  const auto first_bits = static_cast<std::uint32_t>(window >> (64 - max_length));
  // A short code comes here only if its value is too large.
  if (first_bits < codes.limit[lookup_bits - 1] || first_bits >= codes.limit[max_length]) {
    return {};
  }
  int length = lookup_bits;
  for (int shorter = lookup_bits; shorter < max_length; ++shorter) {
    length += first_bits >= codes.limit[shorter] ? 1 : 0;
  }
  const auto code = static_cast<int>(first_bits >> (max_length - length));
  return symbol_of(code, length, codes.source->huffval[code + codes.shift[length]], codes.is_dc,
                   (window << length) >> 63 == 0);
}

}  // namespace stoker::image
