#include "base/encoding/crc32c.h"

#include <array>
#include <bit>

namespace stoker {
namespace {

constexpr std::uint32_t polynomial = 0x82F63B78;
constexpr std::uint32_t mask_offset = 0xA282EAD8;
constexpr std::size_t word_size = sizeof(std::uint64_t);

/// Entry [n][b] is the remainder of byte b followed by n zero bytes, so that a whole word takes
/// one look-up for each of its bytes, and none waits for another.
constexpr auto remainders = [] {
  std::array<std::array<std::uint32_t, 256>, word_size> table{};
  for (std::uint32_t byte = 0; byte < 256; ++byte) {
    std::uint32_t remainder = byte;
    for (auto& row : table) {
      for (int bit = 0; bit < 8; ++bit) {
        remainder = (remainder >> 1) ^ ((remainder & 1) != 0 ? polynomial : 0);
      }
      row[byte] = remainder;
    }
  }
  return table;
}();

}  // namespace

std::uint32_t masked_crc32c(Bytes bytes) {
  std::uint32_t crc = ~0U;
  for (; bytes.size() >= word_size; bytes = bytes.subspan(word_size)) {
    const std::uint64_t word = load<std::uint64_t>(bytes.data()) ^ crc;
    crc = 0;
    for (std::size_t at = 0; at < word_size; ++at) {
      crc ^= remainders[word_size - 1 - at][(word >> (8 * at)) & 0xFF];
    }
  }
  for (const std::uint8_t byte : bytes) {
    crc = (crc >> 8) ^ remainders[0][(crc ^ byte) & 0xFF];
  }
  return std::rotr(~crc, 15) + mask_offset;
}

}  // namespace stoker
