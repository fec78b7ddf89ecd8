#include "formats/image_files.h"

#include <sys/stat.h>

#include <algorithm>
#include <array>

#include "base/checksum.h"
#include "base/host.h"
#include "base/text.h"
#include "data/deferred.h"
#include "image/decoder.h"
#include "stoker/base/error.h"
#include "stoker/image/codec.h"

namespace stoker {

Sample ImageFiles::read(std::int64_t index, Context& /*context*/) const {
  const Entry& entry = contents_.entries.at(index);
  return sample_of(entry, image::from_file(contents_.root / entry.path));
}

Sample ImageFiles::glance(std::int64_t index, Context& /*context*/) const {
  const Entry& entry = contents_.entries.at(index);
  const auto read = [path = contents_.root / entry.path] { return image::from_file(path); };
  return sample_of(entry, std::make_shared<Deferred>(read));
}

Sample ImageFiles::sample_of(const Entry& entry, std::shared_ptr<const Encoded> file) const {
  Sample sample{{"image", std::move(file)}};
  if (contents_.extra == Extra::label) {
    sample.set({"label", entry.label});
  } else if (contents_.extra == Extra::path) {
    sample.set({"path", entry.path});
  }
  sample.set_origin(entry.path);
  return sample;
}

std::string ImageFiles::place(std::int64_t index) const {
  const Entry& entry = contents_.entries.at(index);
  return contents_.list.empty() ? (contents_.root / entry.path).string()
                                : concat(contents_.list.string(), ", line ", entry.line);
}

std::string ImageFiles::fingerprint() const {
  Hasher hasher;
  hasher.add(static_cast<std::int64_t>(contents_.extra));
  hasher.add(join(contents_.classes, "\n"));
  for (const Entry& entry : contents_.entries) {
    hasher.add(entry.path);
    hasher.add(entry.label);
  }
  return hasher.hex();
}

std::string ImageFiles::stamp() const {
  Hasher hasher;
  hasher.add(fingerprint());
  for (const Entry& entry : contents_.entries) {
    check_interrupt();
    struct stat status {};  // Stays zero for a missing file, which reading will report.
    ::stat((contents_.root / entry.path).c_str(), &status);
    hasher.add(status.st_size);
    hasher.add(status.st_mtim.tv_sec);
    hasher.add(status.st_mtim.tv_nsec);
  }
  return hasher.hex();
}

bool has_image_extension(std::string_view name) {
  constexpr std::array<std::string_view, 18> extensions = {
      "jpg",  "jpeg", "jpe", "jfif", "png",  "bmp",  "gif",  "webp", "tif",
      "tiff", "ppm",  "pgm", "pbm",  "heic", "heif", "avif", "jp2",  "jxl"};
  const std::size_t dot = name.rfind('.');
  return dot != std::string_view::npos &&
         std::ranges::count(extensions, lower_case(name.substr(dot + 1))) > 0;
}

bool starts_like_image(const fs::path& path) {
  return type_of(path) == fs::file_type::regular &&
         !image::format_of(bytes_of(read_start(path, 16))).empty();
}

}  // namespace stoker
