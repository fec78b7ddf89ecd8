#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "base/encoding/bytes.h"
#include "stoker/base/array.h"

namespace stoker {

struct Audio {
  /// float32, with full scale at 1: frames if there is one channel, and else frames x channels.
  Array samples;
  /// Frames a second.
  std::int64_t rate = 0;
};

/// Whether a file's first 32 bytes are those of a WAV, NIST SPHERE, FLAC, Ogg or MP3 file.
bool is_audio(Bytes start);

/// Decodes a whole file. Damage is a DataError, and so is any other format.
Audio decode_audio(Bytes file);

/// `decode_audio` for an MP3 file.
Audio decode_mp3(Bytes file);

/// From samples that were decoded piece by piece, with their channels interleaved.
Audio audio_of(const std::vector<float>& samples, int channels, std::int64_t rate);

/// The first step of `decode_audio`. It refuses other formats by name, and a truncated file, of
/// which libsndfile would give the beginning without a word. Returns the format's name.
std::string_view check_audio(Bytes file);

}  // namespace stoker
