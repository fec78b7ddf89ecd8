#include "formats/files/listing.h"

#include <algorithm>
#include <array>
#include <map>
#include <set>

#include "base/encoding/text.h"
#include "base/lists.h"
#include "base/threads/host.h"
#include "formats/findings.h"
#include "formats/size_limits.h"
#include "pack/format.h"
#include "pack/manifest.h"

namespace stoker {
namespace {

/// What file managers, archivers and notebooks leave lying about.
bool is_clutter(std::string_view name) {
  return name.starts_with('.') || name == "__MACOSX" || name == "@eaDir" || name == "__pycache__" ||
         name == "$RECYCLE.BIN" || name == "System Volume Information" || name == "lost+found";
}

/// Tells a folder's samples from its other files.
class SampleFinder {
 public:
  /// A folder may have a label or a caption for each image, so only the first few files with such
  /// an extension are opened, unless one of them is a sample after all.
  std::optional<Medium> medium_of_file(const fs::path& path) {
    constexpr int max_opened = 8;
    if (const std::optional<Medium> named = medium_by_name(path.native())) {
      return named;
    }
    const std::string extension = lower_case(path.extension().string());
    const bool is_usual = is_named_as_annotation(path.native()) || extension == ".tar" ||
                          extension.starts_with(".tfrecord");
    if (is_usual && !of_samples_.contains(extension) && ++opened_[extension] > max_opened) {
      return std::nullopt;
    }
    const std::optional<Medium> medium = medium_by_content(path);
    if (medium) {
      of_samples_.insert(extension);
    }
    return medium;
  }

 private:
  std::map<std::string, int> opened_;
  std::set<std::string> of_samples_;
};

/// `ancestors` has an identity for each folder above, which is 0 where there are no links.
void collect(const fs::path& folder, const std::string& prefix,  // NOLINT(misc-no-recursion)
             std::vector<std::uint64_t>& ancestors, const SampleVisitor& visit) {
  const std::uint64_t identity = ancestors.back() == 0 ? 0 : survey::status_of(folder).identity;
  if (identity != 0 && !prefix.empty() && contains(ancestors, identity)) {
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
  Listing listing = list_files(folder);
  listing.folders = list_subfolders(folder);
  std::erase_if(listing.folders,
                [&](const std::string& name) { return is_listed_pack(folder / name); });
  return listing;
}

Listing list_files(const fs::path& folder) {
  Listing listing;
  SampleFinder finder;
  survey::visit_folder(folder, [&](const FolderEntry& entry) {
    check_interrupt();
    const std::string& name = entry.name;
    if (is_clutter(name) || entry.type == fs::file_type::directory) {
      return;
    }
    const fs::path path = folder / name;
    if (const std::optional<Medium> medium = finder.medium_of_file(path)) {
      listing.samples.push_back({name, *medium});
    } else if (entry.type == fs::file_type::not_found && !path.has_extension()) {
      // It may have been a class, and the labels of those after it would shift.
      throw_cannot("follow the link", path, std::errc::no_such_file_or_directory);
    } else {
      listing.other_files.push_back(name);
    }
  });
  return listing;
}

std::vector<std::string> list_subfolders(const fs::path& folder) {
  std::vector<std::string> names;
  survey::visit_folder(folder, [&](const FolderEntry& entry) {
    if (entry.type == fs::file_type::directory && !is_clutter(entry.name)) {
      names.push_back(entry.name);
    }
  });
  return names;
}

bool is_listed_pack(const fs::path& folder) {
  return survey::has_entry(folder, pack_format::lock_name) ||
         (survey::has_entry(folder, pack_format::manifest_name) && is_pack_folder(folder));
}

void visit_samples(const fs::path& folder, const fs::path& top, const SampleVisitor& visit) {
  std::vector<std::uint64_t> ancestors = {survey::status_of(top.empty() ? folder : top).identity};
  if (top.empty() || ancestors[0] == 0 || survey::status_of(folder).identity != ancestors[0]) {
    collect(folder, "", ancestors, visit);
  }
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

bool is_named_as_annotation(std::string_view name) {
  constexpr std::array extensions = {".csv", ".json", ".jsonl", ".parquet", ".tsv", ".txt", ".xml"};
  return contains(extensions, lower_case(fs::path(name).extension().string()));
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
