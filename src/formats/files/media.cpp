#include "formats/files/media.h"

#include <array>

#include "base/encoding/text.h"
#include "formats/arrays/npy.h"
#include "formats/files/audio.h"
#include "formats/size_limits.h"
#include "image/codecs/decoder.h"

namespace stoker {

std::string_view plural_of(Medium medium) {
  constexpr std::array<std::string_view, 3> plurals = {"images", "audio files", ".npy files"};
  return plurals.at(static_cast<std::size_t>(medium));
}

std::string field_of(Medium medium) {
  return medium == Medium::image ? "image" : medium == Medium::audio ? "audio" : "data";
}

std::optional<Medium> medium_by_name(std::string_view name) {
  constexpr std::array<std::pair<Medium, std::string_view>, 3> extensions = {
      {{Medium::image,
        ".jpg.jpeg.jpe.jfif.png.bmp.gif.webp.tif.tiff.ppm.pgm.pbm.pnm.heic.heif.avif.jxl."
        "jp2.j2k.j2c.jpf.jpx."},
       {Medium::audio, ".wav.wave.flac.mp3.ogg.oga.opus.m4a.aif.aiff.au.sph."},
       {Medium::array, ".npy."}}};
  const std::size_t dot = name.rfind('.');
  if (dot == std::string_view::npos) {
    return std::nullopt;
  }
  const std::string extension = lower_case(name.substr(dot)) + ".";
  for (const auto& [medium, known] : extensions) {
    if (known.find(extension) != std::string_view::npos) {
      return medium;
    }
  }
  return std::nullopt;
}

std::optional<Medium> medium_by_content(const fs::path& path) {
  if (survey::type_of(path) != fs::file_type::regular) {
    return std::nullopt;
  }
  const std::string start = survey::read_start(path, 32);
  if (!image::format_of(bytes_of(start)).empty()) {
    return Medium::image;
  }
  if (is_audio(bytes_of(start))) {
    return Medium::audio;
  }
  return is_npy(bytes_of(start)) ? std::optional(Medium::array) : std::nullopt;
}

std::optional<Medium> medium_of(const fs::path& path) {
  const std::optional<Medium> named = medium_by_name(path.native());
  return named ? named : medium_by_content(path);
}

Array read_sample_file(const fs::path& path) {
  const File file(path);
  const std::uint64_t size = file.size();
  check_value_size("the file has", size);
  Array contents(byte_type(size));
  file.read_at(0, contents.bytes());
  return contents;
}

}  // namespace stoker
