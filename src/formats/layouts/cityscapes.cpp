// Cityscapes: leftImg8bit/SPLIT/CITY/ID_leftImg8bit.png, with its masks in gtFine or gtCoarse.
#include <map>

#include "formats/folders/mask_names.h"
#include "formats/folders/split_folders.h"
#include "formats/layouts/annotated_images.h"
#include "formats/layouts/picked_fields.h"

namespace stoker {
namespace {

/// By the ids in the files that end in "labelIds.png".
std::vector<std::string> cityscapes_classes() {
  return {"unlabeled",  "ego vehicle",   "rectification border",
          "out of roi", "static",        "dynamic",
          "ground",     "road",          "sidewalk",
          "parking",    "rail track",    "building",
          "wall",       "fence",         "guard rail",
          "bridge",     "tunnel",        "pole",
          "polegroup",  "traffic light", "traffic sign",
          "vegetation", "terrain",       "sky",
          "person",     "rider",         "car",
          "truck",      "bus",           "caravan",
          "trailer",    "train",         "motorcycle",
          "bicycle"};
}

/// The folder of each split. An archive is unpacked in place, or into a folder of its own name.
std::map<std::string, fs::path> find_cityscapes_splits(const Candidate& source,
                                                       const std::string& package) {
  std::map<std::string, fs::path> splits;
  for (const std::string& name : listing_of(source).folders) {
    if (name != package && !name.starts_with(package + "_train")) {
      continue;
    }
    const fs::path inner = source.path / name / package;
    const fs::path folder = survey::is_present(inner) ? inner : source.path / name;
    for (const std::string& split : list_subfolders(folder)) {
      splits.emplace(split, folder / split);
    }
  }
  return splits;
}

/// The fine annotations, or the coarse ones for a split that has no others.
fs::path find_cityscapes_masks(const Candidate& source, const std::string& split) {
  if (!source.options.masks.empty()) {
    return source.options.masks / split;
  }
  for (const char* package : {"gtFine", "gtCoarse"}) {
    const std::map<std::string, fs::path> splits = find_cityscapes_splits(source, package);
    if (splits.contains(split)) {
      return splits.at(split);
    }
  }
  throw DataError(source.path.string(), ": expected the masks in gtFine/", split, " or gtCoarse/",
                  split, "; name their folder in the option 'masks', or pick 'image' alone in the ",
                  "option 'fields'");
}

/// `kind` is the last word in the masks' names.
AnnotatedImages::Files match_cityscapes_masks(const FileList& images, const fs::path& folder,
                                              const ImagesByStem& masks, std::string_view kind) {
  AnnotatedImages::Files files{normal_path(folder)};
  std::vector<std::string> missing;
  images.for_each([&](const ListedFile& image) {
    const std::string id = image.path.substr(0, image.path.rfind("_leftImg8bit"));
    auto mask = masks.find(concat(id, "_gtFine_", kind));
    mask = mask != masks.end() ? mask : masks.find(concat(id, "_gtCoarse_", kind));
    if (mask == masks.end()) {
      missing.push_back(image.path);
    } else {
      files.list.add({mask->second});
    }
  });
  if (!missing.empty()) {
    throw DataError(folder.string(), ": there is no ", kind, ".png for ", quoted_list(missing));
  }
  return files;
}

DataFlow read_cityscapes(const Candidate& source) {
  const std::map<std::string, fs::path> splits = find_cityscapes_splits(source, "leftImg8bit");
  if (splits.empty()) {
    throw DataError(source.path.string(), ": expected Cityscapes' folder leftImg8bit, with a ",
                    "folder for each split");
  }
  const std::string split =
      split_to_open(source, list_of(splits, [](const auto& entry) { return entry.first; }));
  AnnotatedImages::Contents contents{picked_fields(source, {"image", "mask"}, {"instances"}),
                                     {normal_path(splits.at(split))}};
  for (const auto& image : find_stems(splits.at(split))) {
    contents.images.list.add({image.second});
  }
  if (contents.fields == std::vector<std::string>{"image"}) {
    return flow_over<AnnotatedImages>(std::move(contents));
  }
  contents.classes = cityscapes_classes();
  const fs::path folder = find_cityscapes_masks(source, split);
  const ImagesByStem masks = find_stems(folder);
  for (const std::string& field : contents.fields) {
    if (field != "image") {
      const char* kind = field == "mask" ? "labelIds" : "instanceIds";
      contents.masks.push_back(
          {field, match_cityscapes_masks(contents.images.list, folder, masks, kind)});
    }
  }
  return flow_over<AnnotatedImages>(std::move(contents));
}

}  // namespace

FormatReader cityscapes_format() {
  const auto fits = [](const Candidate& folder) {
    return !find_cityscapes_splits(folder, "leftImg8bit").empty();
  };
  return {.name = "cityscapes",
          .takes = FormatReader::folders,
          .options = {"fields", "split", "masks"},
          .fits = fits,
          .read = read_cityscapes,
          .reason = "it has the folder leftImg8bit"};
}

}  // namespace stoker
