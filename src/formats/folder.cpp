#include <algorithm>
#include <array>

#include "base/text.h"
#include "formats/loose_files.h"
#include "formats/readers.h"
#include "stoker/base/error.h"
#include "stoker/base/warning.h"

namespace stoker {
namespace {

using Files = std::vector<SampleFile>;

/// Leaves the files of the most frequent medium, and returns that.
Medium keep_main_medium(const fs::path& folder, std::vector<Files>& groups) {
  std::array<std::int64_t, 3> counts{};
  for (const Files& files : groups) {
    for (const SampleFile& file : files) {
      ++counts.at(static_cast<std::size_t>(file.medium));
    }
  }
  const auto medium = static_cast<Medium>(std::ranges::max_element(counts) - counts.begin());
  std::vector<std::string> others;
  for (Files& files : groups) {
    std::erase_if(files, [&](const SampleFile& file) {
      if (file.medium != medium) {
        others.push_back(file.path);
      }
      return file.medium != medium;
    });
  }
  if (!others.empty()) {
    warn(concat(folder.string(), ": left out, for not being ", plural_of(medium), ": ",
                quoted_list(others)));
  }
  return medium;
}

LooseFiles::Contents read_unlabelled(const fs::path& folder, Files files) {
  std::vector<Files> groups;
  groups.push_back(std::move(files));
  const Medium medium = keep_main_medium(folder, groups);
  LooseFiles::Contents contents{folder, {}, LooseFiles::Extra::nothing, medium};
  for (SampleFile& file : groups[0]) {
    contents.entries.push_back({std::move(file.path)});
  }
  return contents;
}

LooseFiles::Contents read_classes(const fs::path& folder, const Listing& listing) {
  std::vector<Files> groups;
  for (const std::string& name : listing.folders) {
    for (SampleFile& file : groups.emplace_back(find_samples(folder / name, folder))) {
      file.path.insert(0, name + "/");
    }
  }
  LooseFiles::Contents contents{folder, {}};
  contents.medium = keep_main_medium(folder, groups);
  std::vector<std::string> empty_classes;
  for (std::int64_t label = 0; label < std::ssize(groups); ++label) {
    for (SampleFile& file : groups[label]) {
      contents.entries.push_back({std::move(file.path), label});
    }
    contents.classes.push_back(to_utf8(listing.folders[label]));
    if (groups[label].empty()) {
      empty_classes.push_back(listing.folders[label]);
    }
  }
  std::vector<std::string> strays;
  for (const SampleFile& file : listing.samples) {
    strays.push_back(file.path);
  }
  if (!contents.entries.empty() && !empty_classes.empty()) {
    warn(concat(folder.string(), ": classes without ", plural_of(contents.medium), ": ",
                quoted_list(empty_classes)));
  }
  if (!contents.entries.empty() && !strays.empty()) {
    warn(
        concat(folder.string(), ": left out, for being in no class folder: ", quoted_list(strays)));
  }
  return contents;
}

LooseFiles::Contents read_contents(const fs::path& folder, const Listing& listing, Format format) {
  if (format == Format::unlabelled) {
    return read_unlabelled(folder, find_samples(folder));
  }
  if (format == Format::classes) {
    return read_classes(folder, listing);
  }
  refuse_coco_folder(folder);
  refuse_splits(folder, listing);
  if (listing.folders.size() == 1 && lower_case(listing.folders[0]) == "images") {
    throw DataError(folder.string(), ": the folder 'images' is not a class; open that folder, or ",
                    "a list of its files. Beside it are ", quoted_list(listing.other_files));
  }
  LooseFiles::Contents contents = read_classes(folder, listing);
  if (contents.entries.empty()) {
    return read_unlabelled(folder, listing.samples);
  }
  return contents;
}

}  // namespace

OpenedSource read_folder(const fs::path& folder, const Listing& listing,
                         const OpenOptions& options) {
  LooseFiles::Contents contents = read_contents(folder, listing, options.format);
  if (contents.entries.empty()) {
    throw DataError(folder.string(), ": there are no images, WAV or .npy files in ",
                    options.format == Format::classes ? "class folders here" : "this folder",
                    listing.other_files.empty()
                        ? ""
                        : "; to read another kind of file, name the file itself. Here are " +
                              quoted_list(listing.other_files));
  }
  refuse_other_options(options, concat("a folder of ", plural_of(contents.medium)),
                       {"format", contents.medium == Medium::array ? "fields" : ""});
  return std::make_shared<LooseFiles>(std::move(contents), only_field_name(options, "data"));
}

}  // namespace stoker
