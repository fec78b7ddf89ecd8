#include "base/encoding/checksum.h"

#include <isa-l/crc.h>
#include <xxhash.h>

#include <algorithm>
#include <bit>
#include <iomanip>
#include <new>

#include "stoker/base/error.h"

// The same hash with the CPU's widest vectors. Only some builds of the library have it.
extern "C" [[gnu::weak]] decltype(XXH3_64bits_withSeed)
    XXH3_64bits_withSeed_dispatch;  // NOLINT(readability-identifier-naming)

namespace stoker {

std::uint64_t checksum(Bytes bytes, std::uint64_t seed) {
  const auto hash = XXH3_64bits_withSeed_dispatch != nullptr ? XXH3_64bits_withSeed_dispatch
                                                             : XXH3_64bits_withSeed;
  return hash(bytes.data(), bytes.size(), seed);
}

std::uint32_t masked_crc32c(Bytes bytes) {
  constexpr std::uint32_t mask_offset = 0xA282EAD8;
  constexpr std::size_t max_piece = std::size_t{1} << 30;  // ISA-L counts in an int.
  std::uint32_t crc = ~0U;
  for (std::size_t at = 0; at < bytes.size(); at += max_piece) {
    crc = crc32_iscsi(const_cast<std::uint8_t*>(&bytes[at]),
                      static_cast<int>(std::min(max_piece, bytes.size() - at)), crc);
  }
  return std::rotr(~crc, 15) + mask_offset;
}

std::string to_hex(std::uint64_t value) {
  return concat(std::hex, std::setfill('0'), std::setw(16), value);
}

Hasher::Hasher() : state_(XXH3_createState()) {
  if (!state_) {
    throw std::bad_alloc();
  }
  XXH3_64bits_reset(state_.get());
}

void Hasher::Free::operator()(XXH3_state_s* state) const { XXH3_freeState(state); }

void Hasher::add_bytes(Bytes bytes) {
  XXH3_64bits_update(state_.get(), bytes.data(), bytes.size());
}

void Hasher::add(std::int64_t number) { add_bytes(memory_of(&number)); }

void Hasher::add(std::string_view text) {
  add(std::ssize(text));
  add_bytes(bytes_of(text));
}

void Hasher::add(const Array& array) {
  add(static_cast<std::int64_t>(array.dtype()));
  add(static_cast<std::int64_t>(array.type().layout));
  add(std::ssize(array.shape().extents()));
  for (const std::int64_t extent : array.shape().extents()) {
    add(extent);
  }
  add_bytes(array.bytes());
}

void Hasher::add(const Sample& sample) {
  add(sample.origin());
  add(std::ssize(sample.fields()));
  for (const Field& field : sample.fields()) {
    add(field.name);
    add(name_of(field.kind));
    if (const Encoded* encoded = field.encoded()) {
      add(text_of(encoded->bytes()));
    } else if (const auto* array = std::get_if<Array>(&field.value)) {
      add(*array);
    } else if (const auto* texts = std::get_if<std::vector<std::string>>(&field.value)) {
      std::ranges::for_each(*texts, [this](const std::string& text) { add(text); });
    } else if (const auto* arrays = std::get_if<std::vector<Array>>(&field.value)) {
      std::ranges::for_each(*arrays, [this](const Array& one) { add(one); });
    } else if (const Object* object = field.object()) {
      add(object->type_name());
    } else {
      add(sample.text(field.name));
    }
  }
}

std::uint64_t Hasher::value() const { return XXH3_64bits_digest(state_.get()); }

}  // namespace stoker
