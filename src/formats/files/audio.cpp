#include "formats/files/audio.h"

#include <algorithm>
#include <array>
#include <charconv>

#include "base/encoding/text.h"
#include "stoker/base/error.h"

namespace stoker {
namespace {

constexpr std::size_t riff_header_size = 12;
constexpr std::size_t chunk_header_size = 8;

[[noreturn]] void refuse(std::string_view file) {
  constexpr std::array<std::pair<std::string_view, std::string_view>, 6> others = {
      {{"fLaC", "FLAC"},
       {"OggS", "Ogg"},
       {"ID3", "MP3"},
       {"\xFF\xFB", "MP3"},
       {"\xFF\xF3", "MP3"},
       {"FORM", "AIFF"}}};
  for (const auto& [signature, format] : others) {
    if (file.starts_with(signature)) {
      throw DataError(format, " audio is not supported, only WAV and NIST SPHERE");
    }
  }
  throw DataError(file.empty()
                      ? "the file is empty"
                      : concat("expected WAV or NIST SPHERE audio, got a file that starts with '",
                               printable(file.substr(0, 8)), "'"));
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

}  // namespace

bool is_audio(Bytes start) { return is_wav(start) || is_sphere(start); }

std::string_view check_audio(Bytes file) {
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
