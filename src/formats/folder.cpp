#include <algorithm>
#include <initializer_list>

#include "base/host.h"
#include "base/text.h"
#include "formats/image_files.h"
#include "formats/readers.h"
#include "pack/manifest.h"
#include "stoker/base/error.h"
#include "stoker/base/warning.h"

namespace stoker {
namespace {

/// A folder's own entries that matter, by name.
struct Listing {
  std::vector<std::string> images;
  std::vector<std::string> folders;
  std::vector<std::string> other_files;
};

/// What file managers, archivers and notebooks leave lying about.
bool is_clutter(std::string_view name) {
  return name.starts_with('.') || name == "__MACOSX" || name == "@eaDir" || name == "__pycache__";
}

Listing list(const fs::path& folder) {
  Listing listing;
  for (const fs::directory_entry& entry : list_folder(folder)) {
    check_interrupt();
    const std::string name = entry.path().filename();
    std::error_code broken_link;
    if (is_clutter(name)) {
      continue;
    }
    if (!entry.is_directory(broken_link)) {
      const bool is_image = has_image_extension(name) || starts_like_image(entry.path());
      (is_image ? listing.images : listing.other_files).push_back(name);
    } else if (!is_pack_folder(entry.path())) {
      listing.folders.push_back(name);
    }
  }
  return listing;
}

/// `ancestors` guards against links that lead back up.
void collect_images(const fs::path& folder, const std::string& prefix,  // NOLINT(misc-no-recursion)
                    std::vector<fs::path>& ancestors, std::vector<std::string>& images) {
  std::error_code ignored;
  if (std::ranges::any_of(ancestors, [&](const fs::path& ancestor) {
        return fs::equivalent(ancestor, folder, ignored);
      })) {
    return;
  }
  const Listing listing = list(folder);
  for (const std::string& name : listing.images) {
    images.push_back(prefix + name);
  }
  ancestors.push_back(folder);
  for (const std::string& name : listing.folders) {
    collect_images(folder / name, prefix + name + "/", ancestors, images);
  }
  ancestors.pop_back();
}

/// Whether a name has one of these among its words, as "seg_test" and "test1" have "test".
bool has_word(const std::string& name, std::initializer_list<std::string_view> words) {
  std::string spaced = " " + lower_case(name) + " ";
  std::ranges::replace_if(
      spaced, [](char letter) { return letter < 'a' || letter > 'z'; }, ' ');
  return std::ranges::any_of(words, [&](std::string_view word) {
    return spaced.find(concat(" ", word, " ")) != std::string::npos;
  });
}

/// "train" and "val" would otherwise pass for two classes.
void refuse_splits(const fs::path& folder, const Listing& listing) {
  constexpr std::size_t max_splits = 4;
  const bool has_partner = std::ranges::any_of(listing.folders, [](const std::string& name) {
    return has_word(name, {"val", "valid", "validation", "eval", "test", "testing"});
  });
  // Among many classes there may well be "bullet train" and "test tube", but they hold images.
  const auto is_split = [&](const std::string& name) {
    return list(folder / name).folders.empty() ? has_partner && listing.folders.size() <= max_splits
                                               : has_partner || listing.folders.size() == 1;
  };
  for (const std::string& name : listing.folders) {
    if (has_word(name, {"train", "training"}) && is_split(name)) {
      throw DataError(folder.string(), ": the folders ", quoted_list(listing.folders),
                      " are splits and not classes; open one of them, such as ",
                      (folder / name).string());
    }
  }
}

ImageFiles::Contents read_classes(const fs::path& folder, const Listing& listing) {
  ImageFiles::Contents contents{folder, {}};
  std::vector<std::string> empty_classes;
  for (const std::string& name : listing.folders) {
    std::vector<fs::path> ancestors = {folder};
    std::vector<std::string> images;
    collect_images(folder / name, name + "/", ancestors, images);
    for (std::string& path : images) {
      contents.entries.push_back({std::move(path), std::ssize(contents.classes)});
    }
    contents.classes.push_back(to_utf8(name));
    if (images.empty()) {
      empty_classes.push_back(name);
    }
  }
  if (!contents.entries.empty() && !empty_classes.empty()) {
    warn(concat(folder.string(), ": classes without images: ", quoted_list(empty_classes)));
  }
  if (!contents.entries.empty() && !listing.images.empty()) {
    warn(concat(folder.string(),
                ": left out, for being in no class folder: ", quoted_list(listing.images)));
  }
  return contents;
}

}  // namespace

std::vector<std::string> find_images(const fs::path& folder) {
  std::vector<fs::path> ancestors;
  std::vector<std::string> images;
  collect_images(folder, "", ancestors, images);
  return images;
}

std::shared_ptr<const Source> read_folder(const fs::path& folder) {
  const Listing listing = list(folder);
  refuse_splits(folder, listing);
  ImageFiles::Contents contents = read_classes(folder, listing);
  if (contents.entries.empty()) {
    contents = {folder, {}, ImageFiles::Extra::nothing};
    for (const std::string& name : listing.images) {
      contents.entries.push_back({name});
    }
  }
  if (contents.entries.empty()) {
    throw DataError(folder.string(), ": there are no images in this folder",
                    listing.other_files.empty()
                        ? ""
                        : "; to read a list or an idx file, name the file itself. Here are " +
                              quoted_list(listing.other_files));
  }
  return std::make_shared<ImageFiles>(std::move(contents));
}

}  // namespace stoker
