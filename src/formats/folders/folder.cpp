#include <algorithm>
#include <array>
#include <map>
#include <set>
#include <utility>

#include "base/encoding/text.h"
#include "base/encoding/text_decoder.h"
#include "base/lists.h"
#include "formats/coco/coco_index.h"
#include "formats/files/loose_files.h"
#include "formats/files/shards.h"
#include "formats/findings.h"
#include "formats/folders/false_classes.h"
#include "formats/folders/split_folders.h"
#include "stoker/base/error.h"
#include "stoker/base/warning.h"

namespace stoker {
namespace {

/// A folder's files, kept apart until it is known which medium is the most frequent.
using FilesByMedium = std::map<Medium, FileList>;

/// The files of the most frequent medium.
struct FoundFiles {
  LooseFiles::Contents contents;
  /// What is left out. It is told only once the folder is read this way.
  std::vector<std::string> warnings = {};
  /// Another medium, of which there are more than a few strays.
  std::optional<Medium> rival = {};
};

/// The one that 'fields' names, or else the most frequent.
Medium choose_medium(FilesByMedium& files, const std::vector<std::string>& fields) {
  constexpr std::array media = {Medium::image, Medium::audio, Medium::array};
  for (const Medium medium : media) {
    if (fields == std::vector{field_of(medium)} && !files[medium].empty()) {
      return medium;
    }
  }
  return std::ranges::max(media, {}, [&](Medium medium) { return files[medium].size(); });
}

FoundFiles take_contents(FilesByMedium& files, const fs::path& folder, LooseFiles::Extra extra,
                         const std::vector<std::string>& fields) {
  const Medium medium = choose_medium(files, fields);
  FoundFiles found{{folder, std::exchange(files[medium], {}), extra, medium}};
  std::vector<std::string> others;
  for (const auto& [other, list] : files) {
    list.for_each([&](const ListedFile& file) { others.push_back(file.path); });
    if (list.size() > 1 && 10 * list.size() > found.contents.files.size()) {
      found.rival = other;
    }
  }
  if (fields == std::vector{field_of(medium)}) {
    found.rival.reset();
  } else if (!others.empty()) {
    found.warnings.push_back(
        concat("skipped files that are not ", plural_of(medium), ": ", quoted_list(others)));
  }
  return found;
}

FoundFiles find_unlabelled(const fs::path& folder, const OpenOptions& options) {
  FilesByMedium files;
  visit_samples(folder, {}, [&](const SampleFile& file) { files[file.medium].add({file.path}); });
  return take_contents(files, folder, LooseFiles::Extra::nothing, options.fields);
}

/// Class names go into JSON and onto pages, so unlike paths they cannot stay any bytes.
std::string decode_name(std::string_view name, const std::string& encoding) {
  TextDecoder decoder({}, encoding);
  std::string text = decoder.take(name);
  if (!name.empty()) {
    throw_undecodable(decoder.encoding(), name);
  }
  return text;
}

/// `classes` holds the listing's folders, and maybe those of other splits.
FoundFiles find_classes(const fs::path& folder, const Listing& listing,
                        const std::vector<std::string>& classes, const OpenOptions& options) {
  FilesByMedium files;
  std::vector<std::string> empty_classes(classes.size());
  for (std::int64_t label = 0; label < std::ssize(classes); ++label) {
    const std::string& name = classes[label];
    if (std::ranges::binary_search(listing.folders, name)) {
      empty_classes[label] = name;
      visit_samples(folder / name, folder, [&](const SampleFile& file) {
        files[file.medium].add({concat(name, "/", file.path), label});
      });
    }
  }
  FoundFiles found = take_contents(files, folder, LooseFiles::Extra::label, options.fields);
  found.contents.classes = classes;
  found.contents.files.for_each([&](const ListedFile& file) { empty_classes[file.label].clear(); });
  std::erase(empty_classes, "");
  if (!empty_classes.empty()) {
    found.warnings.push_back(concat("classes without ", plural_of(found.contents.medium), ": ",
                                    quoted_list(empty_classes)));
  }
  if (!listing.samples.empty()) {
    found.warnings.push_back("skipped files that are in no class folder: " +
                             quoted_list(list_of(listing.samples, &SampleFile::path)));
  }
  return found;
}

FoundFiles& classes_of(const Candidate& folder) {
  const Listing& listing = listing_of(folder);
  return folder.once(
      [&] { return find_classes(folder.path, listing, listing.folders, folder.options); });
}

/// `listing` is that of the folder that was searched, and `place` says where in it.
DataFlow flow_over_files(FoundFiles found, const Listing& listing, const OpenOptions& options,
                         std::string_view place) {
  LooseFiles::Contents& contents = found.contents;
  const std::string path = contents.root;
  if (contents.files.empty()) {
    throw DataError(path, ": there are no images, audio or .npy files in ", place,
                    listing.other_files.empty()
                        ? ""
                        : "; to read another kind of file, name the file itself. Here are " +
                              quoted_list(listing.other_files));
  }
  if (found.rival) {
    throw DataError(path, ": it has both ", plural_of(contents.medium), " and ",
                    plural_of(*found.rival), "; choose with fields=\"", field_of(contents.medium),
                    "\" or fields=\"", field_of(*found.rival),
                    "\", or open a table that pairs them");
  }
  for (const std::string& warning : found.warnings) {
    warn(concat(path, ": ", warning));
    note_passed_over(warning);
  }
  if (contents.extra == LooseFiles::Extra::label) {
    note_other_files(listing.other_files);
  }
  refuse_option("fields",
                contents.medium != Medium::array && !options.fields.empty() &&
                    options.fields != std::vector{field_of(contents.medium)},
                concat("a folder of ", plural_of(contents.medium)));
  for (std::string& name : contents.classes) {
    name = with_place(concat(path, ", the name of the folder '", printable(name), "'"),
                      [&] { return decode_name(name, options.encoding); });
  }
  return flow_over<LooseFiles>(std::move(contents), only_field_name(options, "data"));
}

/// Archives unpack as "seg_train/seg_train", and an unlabelled split may be "val/images".
fs::path enter_split(const fs::path& top, const std::string& name) {
  fs::path folder = top / name;
  for (const std::string& inner : list_subfolders(folder)) {
    if (inner == name || lower_case(inner) == "images") {
      const Listing listing = list_entries(folder);
      return listing.samples.empty() && listing.folders == std::vector{inner} ? folder / inner
                                                                              : folder;
    }
  }
  return folder;
}

/// The classes of all splits, so that one which lacks a class numbers the others alike. Those that
/// only a folder such as "extra" has come last, and only when it is the one that is opened.
std::vector<std::string> shared_classes(const Candidate& source,
                                        const std::vector<std::string>& own) {
  std::set<std::string> shared;
  for (const std::string& split : listing_of(source).folders) {
    if (split_spelled_by(split).empty()) {
      continue;
    }
    const fs::path folder = enter_split(source.path, split);
    for (const std::string& name : list_subfolders(folder)) {
      if (std::ranges::binary_search(own, name) || !is_listed_pack(folder / name)) {
        shared.insert(name);
      }
    }
  }
  std::vector<std::string> classes = list_of(shared);
  std::ranges::set_difference(own, shared, std::back_inserter(classes));
  return classes;
}

DataFlow read_classes_of_split(const Candidate& source) {
  const fs::path folder =
      enter_split(source.path, split_to_open(source, listing_of(source).folders));
  const Listing listing = list_entries(folder);
  const bool detects = source.options.format.name == Format::detect;
  if (detects && listing.folders.empty()) {
    Candidate inner(folder, source.options);
    inner.options.split.clear();
    return choose_format(inner).read(inner);
  }
  if (detects) {
    refuse_false_class_names(folder, listing);
  }
  FoundFiles found =
      find_classes(folder, listing, shared_classes(source, listing.folders), source.options);
  if (detects) {
    refuse_false_classes(found.contents, listing);
  }
  return flow_over_files(std::move(found), listing, source.options, "class folders here");
}

bool fits_classes(const Candidate& folder) {
  const Listing& listing = listing_of(folder);
  if (contains(listing.other_files, "metadata.parquet")) {
    throw DataError(folder.path.string(), ": its samples are described in metadata.parquet; open ",
                    R"(that in Python with fields=["image=file_name", ...], or set the format to )",
                    "'classes' or 'unlabelled' to ignore it");
  }
  if (has_split_folders(folder)) {
    refuse_coco_folder(folder.path);
    return true;
  }
  refuse_false_class_names(folder.path, listing);
  refuse_false_classes(classes_of(folder).contents, listing);
  refuse_shards_beside(folder.path, listing.other_files);
  return !classes_of(folder).contents.files.empty();
}

DataFlow read_classes(const Candidate& folder) {
  const OpenOptions& options = folder.options;
  // The format's name alone says that the folders are classes, whatever they are called.
  const bool are_classes = options.format.name == Format::classes && options.split.empty();
  if (!are_classes && has_split_folders(folder)) {
    return read_classes_of_split(folder);
  }
  refuse_split_option(folder);
  return flow_over_files(std::move(classes_of(folder)), listing_of(folder), options,
                         "class folders here");
}

DataFlow read_unlabelled(const Candidate& source) {
  const Listing& listing = listing_of(source);
  fs::path folder = source.path;
  if (!source.options.split.empty() && has_split_folders(source)) {
    folder /= split_to_open(source, listing.folders);
  } else {
    refuse_split_option(source);
  }
  return flow_over_files(find_unlabelled(folder, source.options), listing, source.options,
                         "this folder");
}

}  // namespace

FormatReader classes_format() {
  return {.name = Format::classes,
          .takes = FormatReader::folders,
          .options = {"fields", "split", "encoding"},
          .fits = fits_classes,
          .read = read_classes,
          .reason = "its samples are in subfolders, whose names are the classes",
          .fit = FormatReader::Fit::general};
}

FormatReader unlabelled_format() {
  const auto fits = [](const Candidate& /*folder*/) { return true; };
  return {.name = Format::unlabelled,
          .takes = FormatReader::folders,
          .options = {"fields", "split"},
          .fits = fits,
          .read = read_unlabelled,
          .reason = "it has samples, and no class folders",
          .fit = FormatReader::Fit::general};
}

}  // namespace stoker
