#include "formats/folders/false_classes.h"

#include <algorithm>
#include <map>
#include <set>

#include "base/encoding/text.h"
#include "base/lists.h"
#include "formats/coco/coco_index.h"
#include "formats/folders/mask_names.h"
#include "formats/folders/split_folders.h"

namespace stoker {
namespace {

constexpr std::string_view or_as_classes = ", or set the format to 'classes'";

/// For each folder that holds files, the folders between it and them, as "a" or "a/b".
using InnerFolders = std::map<std::string, std::set<std::string>>;

InnerFolders find_inner_folders(const LooseFiles::Contents& contents) {
  InnerFolders inner;
  contents.files.for_each([&](const ListedFile& file) {
    const std::size_t first = file.path.find('/');
    const std::size_t last = file.path.rfind('/');
    std::set<std::string>& folders = inner[file.path.substr(0, first)];
    if (last > first) {
      folders.insert(file.path.substr(first + 1, last - first - 1));
    }
  });
  return inner;
}

/// A validation set may have just one class, but not one of such a name.
bool names_container(const std::string& name) {
  return names_image_folder(name) ||
         has_word(name, {"audio", "clips", "data", "dataset", "files", "frames", "jpg", "photos",
                         "pictures", "png", "recordings", "samples", "wav", "wavs"});
}

void refuse_wrapper(const fs::path& root, const InnerFolders& inner) {
  if (inner.size() == 1 &&
      (inner.begin()->second.size() > 1 || names_container(inner.begin()->first))) {
    const std::string& name = inner.begin()->first;
    throw DataError(root.string(), ": all its samples would be of the one class '", name,
                    "'; open ", (root / name).string(), or_as_classes);
  }
}

/// Folders that are named after their sources, each with its own splits or masks.
void refuse_whole_data_sets(const fs::path& root, const InnerFolders& inner) {
  for (const auto& [name, paths] : inner) {
    std::set<std::string> firsts;
    for (const std::string& path : paths) {
      firsts.insert(path.substr(0, path.find('/')));
    }
    const std::vector<std::string> parts = list_of(firsts);
    if (has_training_and_held_out(parts) || has_images_and_masks(parts)) {
      throw DataError(root.string(), ": '", name, "' holds ", quoted_list(parts),
                      ", so it is a data set and not a class; open ", (root / name).string(),
                      or_as_classes);
    }
  }
}

/// "with_mask" is a class, unless its files are named after those of another folder.
void refuse_mask_folder(const LooseFiles::Contents& contents) {
  const std::vector<std::string>& names = contents.classes;
  if (names.size() > max_layout_folders || std::ranges::none_of(names, names_masks)) {
    return;
  }
  std::vector<std::set<std::string>> stems(names.size());
  contents.files.for_each([&](const ListedFile& file) {
    const std::string stem = without_extension(file.path.substr(file.path.find('/') + 1));
    stems[file.label].insert(without_mask_suffix(stem).value_or(stem));
  });
  for (std::size_t masks = 0; masks < names.size(); ++masks) {
    for (std::size_t images = 0; images < names.size(); ++images) {
      if (names_masks(names[masks]) && !names_masks(names[images]) && !stems[masks].empty() &&
          stems[masks] == stems[images]) {
        throw DataError(contents.root.string(), ": '", names[masks], "' has a file for each in '",
                        names[images], "', as masks do; open ",
                        (contents.root / names[images]).string(), " with the option 'masks'",
                        or_as_classes);
      }
    }
  }
}

}  // namespace

void refuse_false_class_names(const fs::path& folder, const Listing& listing) {
  refuse_coco_folder(folder);
  const std::vector<std::string>& names = listing.folders;
  if (names.size() <= max_layout_folders && std::ranges::count(names, "images", lower_case) > 0) {
    throw DataError(folder.string(), ": the folder 'images' is not a class; open that folder, or ",
                    "a list of its files. Beside it are ",
                    quoted_list(names.size() > 1 ? names : listing.other_files));
  }
}

void refuse_false_classes(const LooseFiles::Contents& contents, const Listing& listing) {
  const std::string root = contents.root;
  const auto strays = std::ranges::count(listing.samples, contents.medium, &SampleFile::medium);
  if (!contents.files.empty() && strays > contents.files.size()) {
    throw DataError(root, ": most of its ", plural_of(contents.medium), " are in none of the ",
                    "folders ", quoted_list(contents.classes), "; set the format to 'unlabelled' ",
                    "to read all without labels", or_as_classes);
  }
  const InnerFolders inner = find_inner_folders(contents);
  refuse_wrapper(contents.root, inner);
  refuse_whole_data_sets(contents.root, inner);
  if (contents.medium != Medium::image) {
    return;
  }
  refuse_mask_folder(contents);
  if (const std::optional<std::string> mask = find_mask_beside_image(contents.files)) {
    throw DataError(root, ": '", *mask, "' is named as the mask of the image beside it; set the ",
                    "format to 'masks' to pair them, or to 'classes' if every file is a photo");
  }
}

}  // namespace stoker
