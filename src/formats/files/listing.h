#pragma once

// Looking through folders as people have them.

#include <functional>
#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

#include "formats/files/media.h"

namespace stoker {

/// Among more folders than this, names such as "mask" and "mirror image" are those of classes.
inline constexpr std::size_t max_layout_folders = 8;

struct SampleFile {
  /// Relative to the folder that was asked about.
  std::string path;
  Medium medium;
};

/// A folder's own entries, by name, without packs, hidden files and what tools leave lying about.
struct Listing {
  std::vector<SampleFile> samples;
  std::vector<std::string> folders;
  std::vector<std::string> other_files;
};

/// This lists its subfolders too, to tell packs. The next three spare that.
Listing list_entries(const fs::path& folder);
/// Without the folders.
Listing list_files(const fs::path& folder);
/// With any that are packs.
std::vector<std::string> list_subfolders(const fs::path& folder);
/// `is_pack_folder` by way of the folder's listing, which other formats want anyway.
bool is_listed_pack(const fs::path& folder);

using SampleVisitor = std::function<void(const SampleFile&)>;

/// Visits the files of every medium at any depth. Each folder's own come first, sorted by name. A
/// link that leads back up, as far as `top`, is not followed. Other files are noted as findings.
void visit_samples(const fs::path& folder, const fs::path& top, const SampleVisitor& visit);

/// The images among those.
std::vector<std::string> find_images(const fs::path& folder);

/// Whether it ends as the captions, labels and tables that lie beside samples or shards do.
bool is_named_as_annotation(std::string_view name);

/// Whether a name has one of these among its words, as "seg_test" and "test1" have "test".
bool has_word(std::string_view name, std::initializer_list<std::string_view> words);

/// Whether a folder or a column of files with this name holds masks.
bool names_masks(const std::string& name);

}  // namespace stoker
