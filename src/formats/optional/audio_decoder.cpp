#include <sndfile.h>

#include <algorithm>
#include <cstdio>
#include <memory>

#include "formats/files/audio.h"
#include "formats/size_limits.h"

namespace stoker {
namespace {

/// A file in memory, as libsndfile wants to see it.
struct Memory {
  Bytes bytes;
  sf_count_t position = 0;

  static Memory& at(void* address) { return *static_cast<Memory*>(address); }
  static sf_count_t length(void* self) { return std::ssize(at(self).bytes); }
  static sf_count_t tell(void* self) { return at(self).position; }

  static sf_count_t seek(sf_count_t offset, int origin, void* self) {
    const sf_count_t base = origin == SEEK_SET ? 0 : origin == SEEK_CUR ? tell(self) : length(self);
    return at(self).position = base + std::clamp(offset, -base, length(self) - base);
  }

  static sf_count_t read(void* output, sf_count_t count, void* self) {
    count = std::clamp<sf_count_t>(count, 0, length(self) - tell(self));
    std::copy_n(at(self).bytes.data() + tell(self), count, static_cast<std::uint8_t*>(output));
    at(self).position += count;
    return count;
  }
};

using Sound = std::unique_ptr<SNDFILE, int (*)(SNDFILE*)>;

Sound open_sound(Memory& memory, SF_INFO& info, std::string_view format) {
  SF_VIRTUAL_IO calls{Memory::length, Memory::seek, Memory::read, nullptr, Memory::tell};
  Sound sound(sf_open_virtual(&calls, SFM_READ, &info, &memory), sf_close);
  if (!sound) {
    // The library keeps the cause in a global, so two threads that fail at once may swap theirs.
    throw DataError("damaged ", format, ": ", sf_error_number(sf_error(nullptr)));
  }
  return sound;
}

/// A header may give no length, or one that the file does not have, so memory follows what is read.
Audio read_compressed(SNDFILE* sound, const SF_INFO& info, std::string_view format) {
  constexpr sf_count_t piece_frames = 1 << 14;
  std::vector<float> samples;
  for (sf_count_t frames = 0, count = 1; count > 0 && frames < info.frames; frames += count) {
    const sf_count_t wanted = std::min(piece_frames, info.frames - frames);
    check_value_size("the decoded sound has", (frames + wanted) * info.channels * sizeof(float));
    samples.resize((frames + wanted) * info.channels);
    count = sf_readf_float(sound, &samples[frames * info.channels], wanted);
    samples.resize((frames + count) * info.channels);
    if (const int error = sf_error(sound); error != SF_ERR_NO_ERROR) {
      throw DataError("damaged or truncated ", format, ": ", sf_error_number(error));
    }
  }
  return audio_of(samples, info.channels, info.samplerate);
}

void check_frames(sf_count_t frames, const SF_INFO& info, std::string_view format) {
  if (frames != info.frames && info.frames != SF_COUNT_MAX) {
    throw DataError("damaged or truncated ", format, ": only ", frames, " of its ", info.frames,
                    " frames can be read");
  }
}

}  // namespace

Audio decode_audio(Bytes file) {
  const std::string_view format = check_audio(file);
  if (format == "MP3") {
    return decode_mp3(file);
  }
  Memory memory{file};
  SF_INFO info{};
  const Sound sound = open_sound(memory, info, format);
  if (format == "FLAC" || format == "Ogg") {
    Audio audio = read_compressed(sound.get(), info, format);
    check_frames(audio.samples.shape()[0], info, format);
    return audio;
  }
  const ArrayType type{DType::float32,
                       info.channels == 1 ? Shape{info.frames} : Shape{info.frames, info.channels}};
  check_value_size("the decoded sound has", type.byte_size());
  Array samples(type);
  check_frames(sf_readf_float(sound.get(), samples.values<float>().data(), info.frames), info,
               format);
  return {std::move(samples), info.samplerate};
}

}  // namespace stoker
