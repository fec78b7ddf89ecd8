// Images and their masks: in two folders under the same names, or side by side.
#include <algorithm>

#include "base/encoding/text.h"
#include "base/lists.h"
#include "formats/coco/coco_index.h"
#include "formats/files/loose_files.h"
#include "formats/folders/mask_names.h"
#include "formats/folders/split_folders.h"

namespace stoker {
namespace {

struct PairedFolders {
  fs::path images;
  /// The same folder, if each mask lies beside its image.
  fs::path masks;
};

/// Moves the files that have a mask's suffix out of `files`, and keys them by their image's stem.
ImagesByStem take_suffixed(ImagesByStem& files) {
  ImagesByStem taken;
  for (auto file = files.begin(); file != files.end();) {
    const std::optional<std::string> stem = without_mask_suffix(file->first);
    file = stem && taken.emplace(*stem, file->second).second ? files.erase(file) : std::next(file);
  }
  return taken;
}

/// By the stems of their images. One that has just its image's name comes before one with a suffix.
ImagesByStem find_masks_of(const ImagesByStem& images, const fs::path& folder) {
  ImagesByStem masks = find_stems(folder);
  ImagesByStem alike;
  for (const auto& image : images) {
    alike.insert(masks.extract(image.first));
  }
  ImagesByStem suffixed = take_suffixed(masks);
  alike.merge(suffixed);
  alike.merge(masks);
  // What is left is an image's second mask. Under its whole path it is reported as unpaired.
  for (const ImagesByStem* rest : {&suffixed, &masks}) {
    for (const auto& mask : *rest) {
      alike.emplace(mask.second, mask.second);
    }
  }
  return alike;
}

DataFlow pair_up(const PairedFolders& folders) {
  LooseFiles::Contents contents{folders.images, {}, LooseFiles::Extra::mask};
  contents.mask_root = folders.masks;
  const bool are_mixed = folders.images == folders.masks;
  ImagesByStem images = find_stems(folders.images);
  ImagesByStem unused = are_mixed ? take_suffixed(images) : find_masks_of(images, folders.masks);
  std::vector<std::string> unpaired;
  for (const auto& [stem, path] : images) {
    if (const auto mask = unused.extract(stem)) {
      contents.files.add({path});
      contents.masks.add({mask.mapped()});
    } else {
      unpaired.push_back(path);
    }
  }
  if (!unpaired.empty()) {
    throw DataError(folders.images.string(), ": there is no mask in ", folders.masks.string(),
                    " for ", quoted_list(unpaired),
                    are_mixed ? "; name a folder of masks in the option 'masks', or set the format "
                                "to 'unlabelled' if every file is a photo"
                              : "");
  }
  if (!unused.empty()) {
    throw DataError(folders.masks.string(), ": there is no image in ", folders.images.string(),
                    " for ", quoted_list(list_of(unused, &ImagesByStem::value_type::second)));
  }
  return flow_over<LooseFiles>(std::move(contents));
}

[[noreturn]] void throw_several_sets(const fs::path& folder,
                                     const std::vector<std::string>& names) {
  throw DataError(folder.string(), ": there are several sets of images or masks, in ",
                  quoted_list(names), "; open one folder of images, and name that of its masks in ",
                  "the option 'masks'");
}

/// Of "images" and "masks", or of "train_images", "train_masks", "val_images" and so on.
/// `has_split` becomes true if the names have settled the split.
PairedFolders choose_siblings(const Candidate& source, const fs::path& folder,
                              const std::vector<std::string>& names, bool& has_split) {
  refuse_coco_folder(folder);
  std::vector<std::string> images;
  std::vector<std::string> masks;
  std::ranges::copy_if(names, std::back_inserter(images), names_image_folder);
  std::ranges::copy_if(names, std::back_inserter(masks), names_masks);
  std::vector<std::string> splits = list_of(images, split_spelled_by);
  if (!has_split && !contains(splits, "")) {
    std::ranges::sort(splits);
    splits.erase(std::unique(splits.begin(), splits.end()), splits.end());
    const std::string split = split_to_open(source, splits);
    std::erase_if(images, [&](const std::string& name) { return split_spelled_by(name) != split; });
    // A folder that names no split can only be that of the one split.
    std::erase_if(masks, [&](const std::string& name) {
      const std::string own = split_spelled_by(name);
      return own != split && (!own.empty() || splits.size() > 1);
    });
    has_split = true;
  }
  if (masks.empty()) {
    throw DataError(folder.string(), ": there are no masks for '", images[0], "'; open ",
                    (folder / images[0]).string(), " for the images alone, or with the option ",
                    "'masks'");
  }
  if (images.size() > 1 || masks.size() > 1) {
    throw_several_sets(folder, names);
  }
  return {folder / images[0], folder / masks[0]};
}

/// Steps into "images/train" and "masks/train", if there are such folders.
PairedFolders choose_inner_split(const Candidate& source, const PairedFolders& folders) {
  const Listing listing = list_entries(folders.images);
  const std::vector<std::string>& names = listing.folders;
  const std::vector<std::string> splits = list_of(names, split_spelled_by);
  if (names.empty() || names.size() > max_layout_folders ||
      (contains(splits, "") && !contains(splits, "train"))) {
    refuse_split_option(source);
    return folders;
  }
  if (!listing.samples.empty()) {
    throw_several_sets(folders.images, names);
  }
  const std::string split = split_to_open(source, names);
  // The paths in the only split keep its name, as those in any other subfolder do.
  return names.size() == 1 ? folders : PairedFolders{folders.images / split, folders.masks / split};
}

PairedFolders find_paired_folders(const Candidate& source) {
  if (!source.options.masks.empty()) {
    return choose_inner_split(source, {source.path, source.options.masks});
  }
  fs::path folder = source.path;
  std::vector<std::string> names = listing_of(source).folders;
  bool has_split = !has_images_and_masks(names) && has_split_folders(source);
  if (has_split) {
    folder /= split_to_open(source, names);
    names = list_entries(folder).folders;
  }
  const PairedFolders folders = has_images_and_masks(names)
                                    ? choose_siblings(source, folder, names, has_split)
                                    : PairedFolders{folder, folder};
  return has_split ? folders : choose_inner_split(source, folders);
}

/// The labels of detection data sets lie where masks would.
void refuse_text_labels(const fs::path& masks) {
  survey::check_present(masks);
  bool has_text = false;
  bool has_images = false;
  survey::visit_folder(masks, [&](const FolderEntry& entry) {
    has_text = has_text || entry.name.ends_with(".txt");
    has_images = has_images || entry.type == fs::file_type::directory ||
                 medium_by_name(entry.name).has_value();
  });
  if (has_text && !has_images) {
    throw DataError(masks.string(), ": expected masks, found text files; if they are YOLO's ",
                    "labels, open a data.yaml that names the splits and the classes");
  }
}

bool has_masks_among_images(const Listing& listing) {
  FileList images;
  for (const SampleFile& file : listing.samples) {
    if (file.medium == Medium::image) {
      images.add({file.path});
    }
  }
  return find_mask_beside_image(images).has_value();
}

bool fits_pairs(const Candidate& folder) {
  const Listing& listing = listing_of(folder);
  if (!folder.options.masks.empty() || has_images_and_masks(listing.folders)) {
    return true;
  }
  if (!has_split_folders(folder)) {
    return has_masks_among_images(listing);
  }
  return std::ranges::any_of(listing.folders, [&](const std::string& name) {
    return has_images_and_masks(list_subfolders(folder.path / name));
  });
}

DataFlow read_pairs(const Candidate& source) {
  const PairedFolders folders = find_paired_folders(source);
  refuse_text_labels(folders.masks);
  return pair_up(folders);
}

}  // namespace

FormatReader masks_format() {
  return {.name = "masks",
          .takes = FormatReader::folders,
          .options = {"masks", "split"},
          .fits = fits_pairs,
          .read = read_pairs,
          .reason = "it has images and masks that are named after them",
          .fit = FormatReader::Fit::general};
}

}  // namespace stoker
