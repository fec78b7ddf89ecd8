#include "formats/files/listing.h"

#include <algorithm>

#include "base/encoding/text.h"
#include "base/threads/host.h"
#include "formats/findings.h"
#include "formats/size_limits.h"
#include "pack/manifest.h"

namespace stoker {
namespace {

/// What file managers, archivers and notebooks leave lying about.
bool is_clutter(std::string_view name) {
  return name.starts_with('.') || name == "__MACOSX" || name == "@eaDir" || name == "__pycache__" ||
         name == "$RECYCLE.BIN" || name == "System Volume Information" || name == "lost+found";
}

void collect(const fs::path& folder, const std::string& prefix,  // NOLINT(misc-no-recursion)
             std::vector<std::uint64_t>& ancestors, const SampleVisitor& visit) {
  const std::uint64_t identity = status_of(folder).identity;
  if (identity != 0 && std::ranges::count(ancestors, identity) > 0) {
    return;
  }
  if (ancestors.size() > max_nesting_depth) {
    throw DataError(folder.string(), ": folders are nested more than ", max_nesting_depth, " deep");
  }
  const Listing listing = list_entries(folder);
  for (const auto& [name, medium] : listing.samples) {
    visit({prefix + name, medium});
  }
  note_other_files(listing.other_files);
  ancestors.push_back(identity);
  for (const std::string& name : listing.folders) {
    collect(folder / name, prefix + name + "/", ancestors, visit);
  }
  ancestors.pop_back();
}

}  // namespace

Listing list_entries(const fs::path& folder) {
  Listing listing;
  visit_folder(folder, [&](const FolderEntry& entry) {
    check_interrupt();
    const std::string& name = entry.name;
    const fs::path path = folder / name;
    if (is_clutter(name)) {
      return;
    }
    if (entry.type == fs::file_type::directory) {
      if (!is_pack_folder(path)) {
        listing.folders.push_back(name);
      }
    } else if (const std::optional<Medium> medium = medium_of(path)) {
      listing.samples.push_back({name, *medium});
    } else if (entry.type == fs::file_type::not_found && !path.has_extension()) {
      // It may have been a class, and the labels of those after it would shift.
      throw_cannot("follow the link", path, std::errc::no_such_file_or_directory);
    } else {
      listing.other_files.push_back(name);
    }
  });
  std::ranges::sort(listing.samples, {}, &SampleFile::path);
  std::ranges::sort(listing.folders);
  std::ranges::sort(listing.other_files);
  return listing;
}

void visit_samples(const fs::path& folder, const fs::path& top, const SampleVisitor& visit) {
  std::vector<std::uint64_t> ancestors = {status_of(top).identity};
  collect(folder, "", ancestors, visit);
}

std::vector<std::string> find_images(const fs::path& folder) {
  std::vector<std::string> images;
  visit_samples(folder, {}, [&](const SampleFile& file) {
    if (file.medium == Medium::image) {
      images.push_back(file.path);
    }
  });
  return images;
}

bool has_word(std::string_view name, std::initializer_list<std::string_view> words) {
  std::string spaced = " " + lower_case(name) + " ";
  std::ranges::replace_if(
      spaced, [](char letter) { return letter < 'a' || letter > 'z'; }, ' ');
  return std::ranges::any_of(words, [&](std::string_view word) {
    return spaced.find(concat(" ", word, " ")) != std::string::npos;
  });
}

bool names_masks(const std::string& name) {
  return has_word(name, {"mask", "masks", "label", "labels", "annotation", "annotations", "ann",
                         "gt", "groundtruth", "segmentation", "segmentations", "segmentationclass",
                         "segmentationobject", "trimaps", "truth", "target", "targets"});
}

}  // namespace stoker
