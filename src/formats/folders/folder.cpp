#include <algorithm>
#include <map>
#include <utility>

#include "base/encoding/text.h"
#include "base/encoding/text_decoder.h"
#include "base/lists.h"
#include "formats/coco/coco_index.h"
#include "formats/files/loose_files.h"
#include "formats/files/shards.h"
#include "formats/registry.h"
#include "stoker/base/error.h"
#include "stoker/base/warning.h"

namespace stoker {
namespace {

/// A folder's files, kept apart until it is known which medium is the most frequent.
using FilesByMedium = std::map<Medium, FileList>;

/// Of that medium. The other files are left out with a warning.
LooseFiles::Contents take_contents(FilesByMedium& files, const fs::path& folder,
                                   LooseFiles::Extra extra) {
  const auto count = [&](Medium medium) { return files[medium].size(); };
  const Medium medium = std::ranges::max({Medium::image, Medium::audio, Medium::array}, {}, count);
  LooseFiles::Contents contents{folder, std::exchange(files[medium], {}), extra, medium};
  std::vector<std::string> others;
  for (const auto& entry : files) {
    entry.second.for_each([&](const ListedFile& file) { others.push_back(file.path); });
  }
  if (!others.empty()) {
    warn(concat(folder.string(), ": skipped files that are not ", plural_of(medium), ": ",
                quoted_list(others)));
  }
  return contents;
}

LooseFiles::Contents find_unlabelled(const fs::path& folder) {
  FilesByMedium files;
  visit_samples(folder, {}, [&](const SampleFile& file) { files[file.medium].add({file.path}); });
  return take_contents(files, folder, LooseFiles::Extra::nothing);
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

LooseFiles::Contents find_classes(const fs::path& folder, const Listing& listing) {
  FilesByMedium files;
  for (std::int64_t label = 0; label < std::ssize(listing.folders); ++label) {
    const std::string& name = listing.folders[label];
    visit_samples(folder / name, folder, [&](const SampleFile& file) {
      files[file.medium].add({concat(name, "/", file.path), label});
    });
  }
  LooseFiles::Contents contents = take_contents(files, folder, LooseFiles::Extra::label);
  std::vector<std::string> empty_classes = listing.folders;
  contents.files.for_each([&](const ListedFile& file) { empty_classes[file.label].clear(); });
  std::erase(empty_classes, "");
  contents.classes = listing.folders;
  const std::vector<std::string> strays = list_of(listing.samples, &SampleFile::path);
  if (!contents.files.empty() && !empty_classes.empty()) {
    warn(concat(folder.string(), ": classes without ", plural_of(contents.medium), ": ",
                quoted_list(empty_classes)));
  }
  if (!contents.files.empty() && !strays.empty()) {
    warn(concat(folder.string(),
                ": skipped files that are in no class folder: ", quoted_list(strays)));
  }
  return contents;
}

/// Those that would pass for classes, but are none.
void refuse_other_folders(const fs::path& folder, const Listing& listing) {
  constexpr std::size_t max_folders = 8;
  const std::vector<std::string>& names = listing.folders;
  if (names.size() <= max_folders && std::ranges::count(names, "images", lower_case) > 0) {
    throw DataError(folder.string(), ": the folder 'images' is not a class; open that folder, or ",
                    "a list of its files. Beside it are ",
                    quoted_list(names.size() > 1 ? names : listing.other_files));
  }
  if (names.size() == 1 && listing.samples.empty()) {
    const Listing inner = list_entries(folder / names[0]);
    if (inner.samples.empty() && inner.folders.size() > 1) {
      throw DataError(folder.string(), ": all its samples would be of the one class '", names[0],
                      "'; open ", (folder / names[0]).string(), ", or set the format to 'classes'");
    }
  }
}

LooseFiles::Contents& classes_of(const Candidate& folder) {
  return folder.once([&] { return find_classes(folder.path, listing_of(folder)); });
}

bool fits_classes(const Candidate& folder) {
  const Listing& listing = listing_of(folder);
  refuse_coco_folder(folder.path);
  refuse_splits(folder.path, listing);
  refuse_other_folders(folder.path, listing);
  warn_of_shards(folder.path, listing.other_files);
  return !classes_of(folder).files.empty();
}

/// `place` says where the files were looked for.
DataFlow flow_over_files(const Candidate& folder, LooseFiles::Contents contents,
                         std::string_view place) {
  const std::string path = folder.path;
  if (contents.files.empty()) {
    const std::vector<std::string>& others = listing_of(folder).other_files;
    throw DataError(path, ": there are no images, WAV or .npy files in ", place,
                    others.empty()
                        ? ""
                        : "; to read another kind of file, name the file itself. Here are " +
                              quoted_list(others));
  }
  refuse_option("fields", contents.medium != Medium::array && !folder.options.fields.empty(),
                concat("a folder of ", plural_of(contents.medium)));
  for (std::string& name : contents.classes) {
    name = with_place(concat(path, ", the name of the folder '", printable(name), "'"),
                      [&] { return decode_name(name, folder.options.encoding); });
  }
  return flow_over<LooseFiles>(std::move(contents), only_field_name(folder.options, "data"));
}

}  // namespace

FormatReader classes_format() {
  const auto read = [](const Candidate& folder) {
    return flow_over_files(folder, std::move(classes_of(folder)), "class folders here");
  };
  return {Format::classes, FormatReader::folders, {"fields", "encoding"}, fits_classes, read};
}

FormatReader unlabelled_format() {
  const auto fits = [](const Candidate& /*folder*/) { return true; };
  const auto read = [](const Candidate& folder) {
    return flow_over_files(folder, find_unlabelled(folder.path), "this folder");
  };
  return {Format::unlabelled, FormatReader::folders, {"fields"}, fits, read};
}

}  // namespace stoker
