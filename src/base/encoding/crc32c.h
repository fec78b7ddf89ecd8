#pragma once

#include <cstdint>

#include "base/encoding/bytes.h"

namespace stoker {

/// The checksum in TFRecord's framing, which TensorBoard's event files use too: a CRC-32C, rotated
/// and offset so that data which holds checksums itself is covered well.
std::uint32_t masked_crc32c(Bytes bytes);

}  // namespace stoker
