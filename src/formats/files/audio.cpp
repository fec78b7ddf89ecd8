#include "formats/files/audio.h"

#include <algorithm>
#include <charconv>
#include <numeric>

#include "base/encoding/text.h"
#include "stoker/base/error.h"

namespace stoker {
namespace {

constexpr std::size_t riff_header_size = 12;
constexpr std::size_t chunk_header_size = 8;
constexpr std::size_t id3_header_size = 10;
constexpr std::size_t ogg_header_size = 27;

[[noreturn]] void refuse(std::string_view file) {
  constexpr std::string_view supported = "WAV, FLAC, Ogg, MP3 or NIST SPHERE";
  if (file.empty()) {
    throw DataError("the file is empty");
  }
  const bool is_mp4 = file.size() >= 8 && file.substr(4, 4) == "ftyp";
  if (is_mp4 || file.starts_with("FORM") || file.starts_with(".snd")) {
    throw DataError(is_mp4           ? "MP4"
                    : file[0] == 'F' ? "AIFF"
                                     : "AU",
                    " audio is not supported; convert it to ", supported);
  }
  throw DataError("expected ", supported, " audio, got a file that starts with '",
                  printable(file.substr(0, 8)), "'");
}

bool starts_as_chunk(std::string_view text) {
  return text.size() >= chunk_header_size &&
         std::ranges::all_of(text.substr(0, 4),
                             [](char letter) { return letter >= ' ' && letter <= '~'; });
}

bool is_sphere(Bytes start) { return text_of(start).starts_with("NIST_1A\n"); }

/// The whole number that follows `label` in a SPHERE header, or else `otherwise`.
std::uint32_t number_after(std::string_view header, std::string_view label,
                           std::uint32_t otherwise) {
  const std::size_t found = header.find(label);
  if (found != std::string_view::npos) {
    header.remove_prefix(found + label.size());
    header.remove_prefix(std::min(header.find_first_not_of(' '), header.size()));
    std::from_chars(header.data(), header.data() + header.size(), otherwise);
  }
  return otherwise;
}

void check_sphere(std::string_view file) {
  const std::size_t header_end = number_after(file, "NIST_1A\n", 0);
  const std::string_view header = file.substr(0, std::min(header_end, file.find("\nend_head")));
  if (header_end == 0 || header_end > file.size()) {
    throw DataError("damaged NIST SPHERE: its header is truncated");
  }
  if (header.find("embedded-") != std::string_view::npos) {
    throw DataError("compressed NIST SPHERE audio is not supported; sph2pipe unpacks it");
  }
  const double promised = 1.0 * number_after(header, "\nsample_count -i", 0) *
                          number_after(header, "\nchannel_count -i", 1) *
                          number_after(header, "\nsample_n_bytes -i", 1);
  if (promised > static_cast<double>(file.size() - header_end)) {
    throw DataError("damaged NIST SPHERE: the file is truncated, with ", file.size() - header_end,
                    " bytes of sound");
  }
}

bool is_wav(Bytes start) {
  const std::string_view text = text_of(start);
  return (text.starts_with("RIFF") || text.starts_with("RIFX") || text.starts_with("RF64")) &&
         text.size() >= riff_header_size && text.substr(8, 4) == "WAVE";
}

void check_wav(Bytes file) {
  const std::string_view text = text_of(file);
  // A program that writes to a pipe cannot know the length, and gives one of about 2 or 4 GiB.
  constexpr std::uint64_t least_unknown_size = 0x7FFF0000;
  std::uint64_t long_size = 0;
  for (std::uint64_t at = riff_header_size; at + chunk_header_size <= file.size();) {
    const std::string_view name = text.substr(at, 4);
    const std::uint64_t size = text.starts_with("RIFX") ? load_big_endian(file.subspan(at + 4, 4))
                                                        : load<std::uint32_t>(&file[at + 4]);
    at += chunk_header_size;
    if (name == "ds64" && at + 16 <= file.size()) {
      long_size = load<std::uint64_t>(&file[at + 8]);
    }
    const std::uint64_t promised = size < least_unknown_size ? size : long_size;
    if (name == "data" && promised > file.size() - at) {
      throw DataError("damaged WAV: the file is truncated, with ", file.size() - at, " of ",
                      promised, " bytes of sound");
    }
    if (name == "data" && size == 0 && file.size() - at > 0 && !starts_as_chunk(text.substr(at))) {
      throw DataError("damaged WAV: its header gives the sound no length, as after a recording ",
                      "that was cut off");
    }
    at += size + size % 2;
    if (name == "data") {
      return;
    }
  }
}

bool is_flac(Bytes start) { return text_of(start).starts_with("fLaC"); }

bool has_id3_tag(Bytes start) {
  return start.size() >= id3_header_size && text_of(start).starts_with("ID3") && start[3] >= 2 &&
         start[3] <= 4 && start[4] == 0;
}

Bytes after_id3_tag(Bytes file) {
  if (!has_id3_tag(file)) {
    return file;
  }
  std::size_t size = 0;
  for (const std::uint8_t seven_bits : file.subspan(6, 4)) {
    size = size << 7 | (seven_bits & 0x7FU);
  }
  return file.subspan(std::min(id3_header_size + size, file.size()));
}

/// A tag, or a frame of layer III whose version, bit rate and sample rate exist.
bool is_mp3(Bytes start) {
  if (start.size() < 4 || start[0] != 0xFF) {
    return has_id3_tag(start);
  }
  const int version = start[1] >> 3 & 3;
  const int bit_rate = start[2] >> 4;
  const int sample_rate = start[2] >> 2 & 3;
  return (start[1] & 0xE6) == 0xE2 && version != 1 && bit_rate != 0 && bit_rate != 15 &&
         sample_rate != 3;
}

bool is_ogg(Bytes start) { return text_of(start).starts_with("OggS"); }

/// Ogg may hold video too. The first packet follows a page's header and one length.
bool is_ogg_audio(Bytes start) {
  const std::string_view packet =
      text_of(start).substr(std::min(ogg_header_size + 1, start.size()));
  return is_ogg(start) && (packet.starts_with("\1vor") || packet.starts_with("Opus"));
}

/// The length of the page that the bytes start with, or 0 if there is no whole one.
std::size_t ogg_page_size(Bytes pages) {
  if (pages.size() < ogg_header_size || !is_ogg(pages)) {
    return 0;
  }
  const std::size_t lengths = pages[ogg_header_size - 1];
  const Bytes table =
      pages.subspan(ogg_header_size).first(std::min(lengths, pages.size() - ogg_header_size));
  const std::size_t size = std::accumulate(table.begin(), table.end(), ogg_header_size + lengths);
  return size <= pages.size() ? size : 0;
}

void check_ogg(Bytes file) {
  constexpr int ends_stream = 4;
  for (bool has_ended = false; !has_ended;) {
    const std::size_t size = ogg_page_size(file);
    if (size == 0) {
      throw DataError("damaged Ogg: the file is truncated, or its pages are broken");
    }
    has_ended = (file[5] & ends_stream) != 0;
    file = file.subspan(size);
  }
  if (is_ogg(file)) {
    throw DataError("an Ogg file of several streams is not supported; save each as a file");
  }
}

}  // namespace

bool is_audio(Bytes start) {
  return is_wav(start) || is_sphere(start) || is_flac(start) || is_ogg_audio(start) ||
         is_mp3(start);
}

Audio audio_of(const std::vector<float>& samples, int channels, std::int64_t rate) {
  const std::int64_t frames = std::ssize(samples) / channels;
  return {Array::of(samples, channels == 1 ? Shape{frames} : Shape{frames, channels}), rate};
}

std::string_view check_audio(Bytes file) {
  if (is_flac(after_id3_tag(file))) {
    return "FLAC";
  }
  if (is_mp3(file)) {
    return "MP3";
  }
  if (is_ogg(file)) {
    check_ogg(file);
    return "Ogg";
  }
  if (is_sphere(file)) {
    check_sphere(text_of(file));
    return "NIST SPHERE";
  }
  if (!is_wav(file)) {
    refuse(text_of(file));
  }
  check_wav(file);
  return "WAV";
}

}  // namespace stoker
