#include "stoker/formats/open.h"

#include "formats/image_files.h"
#include "formats/readers.h"
#include "pack/manifest.h"
#include "stoker/base/error.h"

namespace stoker {
namespace {

fs::file_type checked_type(const fs::path& path) {
  check_local(path);
  const fs::file_type type = type_of(path);
  if (type == fs::file_type::not_found) {
    throw_missing(path);
  }
  if (type != fs::file_type::directory && type != fs::file_type::regular) {
    throw UsageError(path.string(), ": this is neither a folder nor an ordinary file");
  }
  return type;
}

/// Looks at the start alone, so that a large archive is refused without being read.
void refuse_unless_text(const fs::path& path) {
  const std::string start = read_start(path, 512);
  if (start.empty()) {
    throw DataError(path.string(), ": the file is empty");
  }
  if (starts_like_image(path)) {
    throw DataError(path.string(), ": this is one image; open a folder or a list of images");
  }
  // UTF-16 text has zeros, but not three in a row.
  if (start.starts_with("PK\x03\x04") || start.starts_with("\x1F\x8B") ||
      start.find(std::string(3, '\0')) != std::string::npos) {
    throw DataError(path.string(), ": this is not a pack, an idx file or a text list; unpack an ",
                    "archive first, and save a spreadsheet as CSV");
  }
}

}  // namespace

DataFlow open(const fs::path& path, const OpenOptions& /*options*/) {
  if (checked_type(path) == fs::file_type::directory) {
    return is_pack_folder(path) ? open_pack(path) : DataFlow(read_folder(path));
  }
  if (is_idx(path)) {
    return DataFlow(read_idx(path));
  }
  refuse_unless_text(path);
  return DataFlow(read_list(path));
}

DataFlow open_images(const std::vector<fs::path>& paths) {
  ImageFiles::Contents contents{{}, {}, ImageFiles::Extra::path};
  for (const fs::path& path : paths) {
    if (checked_type(path) == fs::file_type::regular) {
      contents.entries.push_back({path});
      continue;
    }
    const std::vector<std::string> images = find_images(path);
    if (images.empty()) {
      throw DataError(path.string(), ": there are no images in this folder");
    }
    for (const std::string& image : images) {
      contents.entries.push_back({path / image});
    }
  }
  return DataFlow(std::make_shared<ImageFiles>(std::move(contents)));
}

PackResult pack(const fs::path& source, const fs::path& path, const PackOptions& options) {
  check_local(path);
  return pack(open(source), path, options);
}

}  // namespace stoker
