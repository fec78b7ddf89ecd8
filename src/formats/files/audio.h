#pragma once

#include <cstdint>
#include <string_view>

#include "base/encoding/bytes.h"
#include "stoker/base/array.h"

namespace stoker {

struct Audio {
  /// float32, with full scale at 1: frames if there is one channel, and else frames x channels.
  Array samples;
  /// Frames a second.
  std::int64_t rate = 0;
};

/// Whether a file's first 12 bytes are those of a WAV or NIST SPHERE file.
bool is_audio(Bytes start);

/// Decodes a whole file. Damage is a DataError, and so is any other format.
Audio decode_audio(Bytes file);

/// The first step of `decode_audio`. It refuses other formats by name, and a truncated file, of
/// which libsndfile would give the beginning without a word. Returns the format's name.
std::string_view check_audio(Bytes file);

}  // namespace stoker
