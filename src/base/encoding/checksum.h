#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "base/encoding/bytes.h"
#include "stoker/base/sample.h"

struct XXH3_state_s;

namespace stoker {

/// XXH3, 64 bits. It finds accidents, not forgeries.
std::uint64_t checksum(Bytes bytes, std::uint64_t seed = 0);

/// The checksum in TFRecord's framing, which TensorBoard's event files use too: a CRC-32C, rotated
/// and offset so that data which holds checksums itself is covered well.
std::uint32_t masked_crc32c(Bytes bytes);

/// Sixteen lower-case hexadecimal digits.
std::string to_hex(std::uint64_t value);

/// What `checksum` gives, over bytes that arrive in pieces.
class Hasher {
 public:
  Hasher();

  void add_bytes(Bytes bytes);
  /// These also add the length or type, so that neighbouring values cannot run together.
  void add(std::int64_t number);
  void add(std::string_view text);
  void add(const Array& array);
  void add(const Sample& sample);

  std::uint64_t value() const;
  std::string hex() const { return to_hex(value()); }

 private:
  struct Free {
    void operator()(XXH3_state_s* state) const;
  };
  std::unique_ptr<XXH3_state_s, Free> state_;
};

}  // namespace stoker
