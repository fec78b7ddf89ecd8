// Images and their masks, in two folders under the same names.
#include <algorithm>
#include <map>

#include "base/encoding/text.h"
#include "base/lists.h"
#include "formats/coco/coco_index.h"
#include "formats/files/loose_files.h"
#include "formats/registry.h"
#include "stoker/base/error.h"

namespace stoker {
namespace {

/// Files by their paths without the extension.
using Stems = std::map<std::string, std::string>;

Stems find_stems(const fs::path& folder) {
  check_present(folder);
  Stems stems;
  for (const std::string& path : find_images(folder)) {
    const auto [entry, is_new] = stems.emplace(fs::path(path).replace_extension(), path);
    if (!is_new) {
      throw DataError(folder.string(), ": '", entry->second, "' and '", path,
                      "' have the same name, so images and masks cannot be paired");
    }
  }
  if (stems.empty()) {
    throw DataError(folder.string(), ": there are no images in this folder, and so no pairs of ",
                    "an image and a mask");
  }
  return stems;
}

Stems::iterator find_mask(Stems& masks, const std::string& stem) {
  for (const char* suffix : {"", "_mask", "_seg", "_segmentation", "_label", "_gt"}) {
    if (const auto found = masks.find(stem + suffix); found != masks.end()) {
      return found;
    }
  }
  return masks.end();
}

DataFlow pair_up(const fs::path& images, const fs::path& masks) {
  LooseFiles::Contents contents{.root = images, .files = {}, .extra = LooseFiles::Extra::mask};
  contents.mask_root = masks;
  const Stems image_stems = find_stems(images);
  Stems unused = find_stems(masks);
  std::vector<std::string> unpaired;
  for (const auto& [stem, path] : image_stems) {
    const auto mask = find_mask(unused, stem);
    if (mask == unused.end()) {
      unpaired.push_back(path);
      continue;
    }
    contents.files.add({path});
    contents.masks.add({mask->second});
    unused.erase(mask);
  }
  if (!unpaired.empty()) {
    throw DataError(images.string(), ": there is no mask in ", masks.string(), " for ",
                    quoted_list(unpaired));
  }
  if (!unused.empty()) {
    throw DataError(masks.string(), ": there is no image in ", images.string(), " for ",
                    quoted_list(list_of(unused, &Stems::value_type::second)));
  }
  return flow_over<LooseFiles>(std::move(contents));
}

bool names_images(const std::string& name) {
  return has_word(name, {"image", "images", "img", "imgs", "jpegimages", "pngimages"}) &&
         !names_masks(name);
}

bool fits_pairs(const Candidate& folder) {
  // Among many classes, "mask" and "mirror image" are classes.
  constexpr std::size_t max_folders = 8;
  const std::vector<std::string>& names = listing_of(folder).folders;
  return !folder.options.masks.empty() ||
         (names.size() <= max_folders && std::ranges::any_of(names, names_images) &&
          std::ranges::any_of(names, names_masks));
}

DataFlow read_pairs(const Candidate& candidate) {
  const fs::path& folder = candidate.path;
  if (!candidate.options.masks.empty()) {
    return pair_up(folder, candidate.options.masks);
  }
  const Listing& listing = listing_of(candidate);
  std::vector<std::string> images;
  std::vector<std::string> masks;
  std::ranges::copy_if(listing.folders, std::back_inserter(images), names_images);
  std::ranges::copy_if(listing.folders, std::back_inserter(masks), names_masks);
  if (images.empty() || masks.empty()) {
    throw DataError(folder.string(), ": expected the folders 'images' and 'masks' in it; or open ",
                    "the folder of images, and name that of its masks in the option 'masks'");
  }
  refuse_coco_folder(folder);
  const std::vector<std::string> parts = list_entries(folder / images[0]).folders;
  const bool has_splits = std::ranges::any_of(parts, [](const std::string& name) {
    return has_word(name, {"train", "training"});
  });
  if (images.size() > 1 || masks.size() > 1 || has_splits) {
    throw DataError(folder.string(), ": there are several sets of images or masks, in ",
                    quoted_list(has_splits ? parts : listing.folders),
                    "; open one folder of images, and name that of its masks in the option ",
                    "'masks'");
  }
  return pair_up(folder / images[0], folder / masks[0]);
}

}  // namespace

FormatReader masks_format() {
  return {"masks", FormatReader::folders, {"masks"}, fits_pairs, read_pairs};
}

}  // namespace stoker
