#include "formats/folders/mask_names.h"

#include <algorithm>

#include "base/encoding/text.h"
#include "formats/files/listing.h"

namespace stoker {

std::string without_extension(const std::string& path) {
  const std::size_t mark = path.find_last_of("./");
  return mark != std::string::npos && path[mark] == '.' ? path.substr(0, mark) : path;
}

std::optional<std::string> without_mask_suffix(const std::string& stem) {
  const std::size_t mark = stem.find_last_of("_-./");
  if (mark == std::string::npos || stem[mark] == '/') {
    return std::nullopt;
  }
  const std::string suffix = lower_case(stem.substr(mark + 1));
  for (const char* known : {"mask", "seg", "segmentation", "label", "gt"}) {
    if (suffix == known) {
      return stem.substr(0, mark);
    }
  }
  return std::nullopt;
}

ImagesByStem find_stems(const fs::path& folder) {
  survey::check_present(folder);
  ImagesByStem stems;
  for (const std::string& path : find_images(folder)) {
    const auto [entry, is_new] = stems.emplace(without_extension(path), path);
    if (!is_new) {
      throw DataError(folder.string(), ": '", entry->second, "' and '", path,
                      "' have the same name, so images cannot be paired with their annotations");
    }
  }
  if (stems.empty()) {
    throw DataError(folder.string(), ": there are no images in this folder");
  }
  return stems;
}

std::optional<std::string> find_mask_beside_image(const FileList& files) {
  std::map<std::string, std::string> masks;
  files.for_each([&](const ListedFile& file) {
    if (const std::optional<std::string> stem = without_mask_suffix(without_extension(file.path))) {
      masks.emplace(*stem, file.path);
    }
  });
  std::optional<std::string> found;
  if (!masks.empty()) {
    files.for_each([&](const ListedFile& file) {
      const auto mask = masks.find(without_extension(file.path));
      if (!found && mask != masks.end()) {
        found = mask->second;
      }
    });
  }
  return found;
}

bool names_image_folder(const std::string& name) {
  return has_word(name, {"image", "images", "img", "imgs", "jpegimages", "pngimages"}) &&
         !names_masks(name);
}

bool has_images_and_masks(const std::vector<std::string>& names) {
  return names.size() <= max_layout_folders && std::ranges::any_of(names, names_image_folder) &&
         std::ranges::any_of(names, names_masks);
}

}  // namespace stoker
