// Pascal VOC: JPEGImages, with Annotations for boxes, SegmentationClass for masks, and ImageSets.
#include <algorithm>
#include <map>
#include <optional>
#include <set>
#include <utility>

#include "base/encoding/text.h"
#include "base/threads/host.h"
#include "formats/folders/mask_names.h"
#include "formats/folders/split_folders.h"
#include "formats/layouts/annotated_images.h"
#include "formats/layouts/picked_fields.h"
#include "formats/layouts/voc_annotation.h"
#include "formats/text/text_file.h"

namespace stoker {
namespace {

/// Numbered as in the challenge's masks, and in torchvision.
std::vector<std::string> challenge_classes() {
  return {"__background__",
          "aeroplane",
          "bicycle",
          "bird",
          "boat",
          "bottle",
          "bus",
          "car",
          "cat",
          "chair",
          "cow",
          "diningtable",
          "dog",
          "horse",
          "motorbike",
          "person",
          "pottedplant",
          "sheep",
          "sofa",
          "train",
          "tvmonitor"};
}

/// The first of these that `root` has, or an empty path.
fs::path first_folder_of(const fs::path& root, std::initializer_list<const char*> names) {
  for (const char* name : names) {
    if (survey::type_of(root / name) == fs::file_type::directory) {
      return root / name;
    }
  }
  return {};
}

/// The names, without it, of the files that have an extension. None is opened, unlike in a Listing.
std::set<std::string> stems_with_extension(const fs::path& folder, std::string_view extension) {
  std::set<std::string> stems;
  if (!folder.empty()) {
    survey::visit_folder(folder, [&](const FolderEntry& entry) {
      if (entry.name.ends_with(extension) && !entry.name.starts_with('.')) {
        stems.insert(without_extension(entry.name));
      }
    });
  }
  return stems;
}

/// One year's folder. What it lacks is empty.
struct VocFolder {
  fs::path root;
  fs::path images;
  fs::path annotations;
  std::set<std::string> annotated;
  fs::path masks;
};

std::optional<VocFolder> as_voc_folder(const fs::path& root) {
  VocFolder voc{root, first_folder_of(root, {"JPEGImages", "images"})};
  if (voc.images.empty()) {
    return std::nullopt;
  }
  voc.annotations = first_folder_of(root, {"Annotations", "annotations"});
  voc.annotated = stems_with_extension(voc.annotations, ".xml");
  voc.masks = first_folder_of(root, {"SegmentationClass"});
  const bool has_listed_masks = !voc.masks.empty() && survey::is_present(root / "ImageSets");
  return has_listed_masks || !voc.annotated.empty() ? std::optional(std::move(voc)) : std::nullopt;
}

/// As labelImg and Roboflow save it. Other tools put XML beside images too.
std::optional<VocFolder> as_flat_voc_folder(const Candidate& source) {
  const Listing& listing = listing_of(source);
  const auto is_xml = [](const std::string& name) { return name.ends_with(".xml"); };
  const auto xml = std::ranges::find_if(listing.other_files, is_xml);
  if (!listing.folders.empty() || listing.samples.empty() || xml == listing.other_files.end() ||
      read_text_start(source.path / *xml, 1024, {}).find("<annotation") == std::string::npos) {
    return std::nullopt;
  }
  VocFolder voc{source.path, source.path, source.path, stems_with_extension(source.path, ".xml")};
  const auto is_annotated = [&](const SampleFile& file) {
    return voc.annotated.contains(without_extension(file.path));
  };
  return std::ranges::any_of(listing.samples, is_annotated) ? std::optional(voc) : std::nullopt;
}

/// Its own, and those of the other splits if it is one of several flat folders.
std::vector<fs::path> annotation_folders_of(const VocFolder& voc) {
  const fs::path own = normal_path(voc.annotations);
  if (voc.annotations != voc.images || split_spelled_by(own.filename().string()).empty()) {
    return {voc.annotations};
  }
  std::vector<std::string> names = list_subfolders(own.parent_path());
  std::erase_if(names, [](const std::string& name) { return split_spelled_by(name).empty(); });
  return list_of(names, [&](const std::string& name) { return own.parent_path() / name; });
}

/// The archives unpack as "VOCdevkit/VOC2012", and one as "TrainVal/VOCdevkit/VOC2011".
std::vector<VocFolder> find_voc_folders(const Candidate& source) {
  constexpr int max_wrappers = 3;
  if (std::optional<VocFolder> flat = as_flat_voc_folder(source)) {
    return {std::move(*flat)};
  }
  std::vector<VocFolder> found;
  std::vector<fs::path> level = {source.path};
  for (int depth = 0; depth <= max_wrappers; ++depth) {
    for (const fs::path& folder : std::exchange(level, {})) {
      if (std::optional<VocFolder> voc = as_voc_folder(folder)) {
        found.push_back(std::move(*voc));
        continue;
      }
      for (const std::string& name : list_subfolders(folder)) {
        if (name.starts_with("VOC") || name == "TrainVal") {
          level.push_back(folder / name);
        }
      }
    }
  }
  return found;
}

const std::vector<VocFolder>& voc_folders_of(const Candidate& source) {
  return source.once([&] { return find_voc_folders(source); });
}

const VocFolder& only_voc_folder(const Candidate& source) {
  const std::vector<VocFolder>& found = voc_folders_of(source);
  if (found.empty()) {
    throw DataError(source.path.string(), ": expected Pascal VOC's folder JPEGImages, with XML ",
                    "files in Annotations, or with SegmentationClass and ImageSets");
  }
  if (found.size() > 1) {
    throw DataError(source.path.string(), ": there are several VOC data sets; open one of ",
                    quoted_list(list_of(found, [](const auto& voc) { return voc.root.string(); })));
  }
  return found[0];
}

/// The lists in a folder of ImageSets.
struct VocLists {
  fs::path folder;
  std::vector<std::string> splits = {};
  /// Those that have lists such as "cat_train.txt", which flag each image with 1, 0 or -1.
  std::set<std::string> classes = {};
};

VocLists find_voc_lists(const fs::path& folder) {
  VocLists lists{folder};
  const std::set<std::string> stems = stems_with_extension(folder, ".txt");
  for (const std::string& stem : stems) {
    const std::size_t mark = stem.rfind('_');
    const bool may_flag = mark != std::string::npos && stems.contains(stem.substr(mark + 1));
    const std::string start = may_flag ? survey::read_start(folder / (stem + ".txt"), 256) : "";
    const std::string_view line = trim(std::string_view(start).substr(0, start.find('\n')));
    if (line.ends_with(" 1") || line.ends_with(" -1") || line.ends_with(" 0")) {
      lists.classes.insert(stem.substr(0, mark));
    } else {
      lists.splits.push_back(stem);
    }
  }
  return lists;
}

/// Those of the task, or else of the other task, so that no lists are passed over.
VocLists lists_for_task(const VocFolder& voc, bool has_masks) {
  const char* own = has_masks ? "ImageSets/Segmentation" : "ImageSets/Main";
  const char* other = has_masks ? "ImageSets/Main" : "ImageSets/Segmentation";
  for (const char* name : {own, other, "ImageSets"}) {
    VocLists lists = find_voc_lists(first_folder_of(voc.root, {name}));
    if (!lists.splits.empty()) {
      return lists;
    }
  }
  return {};
}

VocAnnotation read_voc_annotation(const fs::path& file, const std::string& encoding) {
  const std::string xml = read_text_file(file, encoding);
  return with_place(file.string(), [&] { return parse_voc_annotation(xml); });
}

/// labelme writes the first, with a name on each line, and CVAT the second, as "name:colour::".
std::vector<std::string> declared_voc_classes(const fs::path& root, const std::string& encoding) {
  if (survey::is_present(root / "class_names.txt")) {
    return read_names(root / "class_names.txt", encoding);
  }
  if (!survey::is_present(root / "labelmap.txt")) {
    return {};
  }
  std::vector<std::string> lines = read_names(root / "labelmap.txt", encoding);
  std::erase_if(lines, [](const std::string& line) { return line.starts_with('#'); });
  return list_of(lines, [](const std::string& line) { return line.substr(0, line.find(':')); });
}

/// The same for every split. Only a set that names its classes nowhere else has its XML read.
std::vector<std::string> find_voc_classes(const VocFolder& voc, bool has_objects,
                                          const std::string& encoding) {
  std::vector<std::string> classes = declared_voc_classes(voc.root, encoding);
  if (!classes.empty()) {
    return classes;
  }
  classes = challenge_classes();
  const std::set<std::string> challenge(classes.begin() + 1, classes.end());
  if (find_voc_lists(first_folder_of(voc.root, {"ImageSets/Main"})).classes == challenge) {
    return classes;
  }
  if (!has_objects) {
    return {};  // Nothing says how the masks are numbered.
  }
  std::set<std::string> names;
  for (const fs::path& folder : annotation_folders_of(voc)) {
    for (const std::string& id : stems_with_extension(folder, ".xml")) {
      check_interrupt();
      for (auto& object : read_voc_annotation(folder / (id + ".xml"), encoding).objects) {
        names.insert(std::move(object.name));
      }
    }
  }
  if (!names.empty() && std::ranges::includes(challenge, names)) {
    return classes;
  }
  classes.resize(1);
  append_all(classes, names);
  return classes;
}

class VocObjects {
 public:
  VocObjects(const std::vector<std::string>& classes, std::string encoding)
      : encoding_(std::move(encoding)) {
    for (std::int64_t label = 0; label < std::ssize(classes); ++label) {
      labels_.emplace(classes[label], label);
    }
  }

  Sample operator()(const fs::path& file, const Shape& image_shape) const {
    const VocAnnotation annotation = parse_voc_annotation(read_text_file(file, encoding_));
    check_size(annotation, image_shape);
    std::vector<float> boxes;
    std::vector<std::int64_t> labels;
    std::vector<std::int64_t> difficult;
    for (const VocAnnotation::Entry& object : annotation.objects) {
      const auto [left, top, right, bottom] = object.box;
      if (right < left || bottom < top) {
        throw DataError("object ", labels.size() + 1, ": its box ends before it starts");
      }
      for (const double edge : {edge_before(left), edge_before(top), right, bottom}) {
        boxes.push_back(static_cast<float>(edge));
      }
      labels.push_back(label_of(object.name));
      difficult.push_back(object.is_difficult ? 1 : 0);
    }
    return {{"boxes", Array::of(boxes, {std::ssize(labels), 4})},
            {"labels", Array::of(labels)},
            {"difficult", Array::of(difficult)}};
  }

 private:
  /// VOC counts pixels from 1, and a box includes both ends. Some tools write 0 for the first.
  static double edge_before(double pixel) { return pixel >= 0 && pixel < 1 ? 0 : pixel - 1; }

  /// Boxes of an image that has since been resized or turned would be silently off.
  static void check_size(const VocAnnotation& annotation, const Shape& shape) {
    if (annotation.width > 0 && annotation.height > 0 &&
        (annotation.height != static_cast<double>(shape[0]) ||
         annotation.width != static_cast<double>(shape[1]))) {
      throw DataError("the upright image is ", shape[1], " x ", shape[0],
                      " pixels, but annotated as ", annotation.width, " x ", annotation.height);
    }
  }

  std::int64_t label_of(const std::string& name) const {
    const auto found = labels_.find(name);
    if (found == labels_.end()) {
      throw DataError("the class '", printable(name), "' is not among ", quoted_keys(labels_),
                      "; list every class in class_names.txt, beside JPEGImages");
    }
    return found->second;
  }

  std::map<std::string, std::int64_t> labels_;
  std::string encoding_;
};

/// The ids of the samples, and the file or folder that they come from.
struct VocIds {
  fs::path place;
  std::vector<std::string> ids;

  /// The file of each in `folder`. `path_of` gives its path there, or nothing.
  template <typename PathOf>
  AnnotatedImages::Files files_in(const fs::path& folder, const PathOf& path_of) const {
    AnnotatedImages::Files files{normal_path(folder)};
    std::vector<std::string> missing;
    for (const std::string& id : ids) {
      const std::string path = path_of(id);
      if (path.empty()) {
        missing.push_back(printable(id));
      }
      files.list.add({path});
    }
    if (!missing.empty()) {
      throw DataError(place.string(), ": there is no file in ", folder.string(), " for ",
                      quoted_list(missing), "; list in ImageSets only what is annotated, or pick ",
                      "'image' alone in the option 'fields'");
    }
    return files;
  }

  AnnotatedImages::Files images_in(const fs::path& folder, const ImagesByStem& images) const {
    return files_in(folder, [&](const std::string& id) {
      const auto found = images.find(id);
      return found == images.end() ? std::string() : found->second;
    });
  }
};

VocIds find_voc_ids(const Candidate& source, const VocLists& lists, const fs::path& folder,
                    const ImagesByStem& images) {
  if (lists.splits.empty()) {
    refuse_split_option(source);
    return {folder, list_of(images, &ImagesByStem::value_type::first)};
  }
  const fs::path list = lists.folder / (split_to_open(source, lists.splits) + ".txt");
  VocIds listed{list, read_names(list, source.options.encoding)};
  if (listed.ids.empty()) {
    throw DataError(list.string(), ": the split has no images");
  }
  return listed;
}

std::vector<std::string> pick_voc_fields(const Candidate& source, const VocFolder& voc) {
  const bool is_given_masks = !source.options.masks.empty();
  std::vector<std::string> objects = {"boxes", "labels", "difficult"};
  objects.resize(voc.annotated.empty() ? 0 : objects.size());
  if (objects.empty() || is_given_masks) {
    return picked_fields(source, {"image", "mask"}, objects);
  }
  objects.insert(objects.begin(), "image");
  return picked_fields(source, objects,
                       std::vector<std::string>(voc.masks.empty() ? 0 : 1, "mask"));
}

DataFlow read_voc(const Candidate& source) {
  const OpenOptions& options = source.options;
  const VocFolder& voc = only_voc_folder(source);
  const std::vector<std::string> fields = pick_voc_fields(source, voc);
  const bool has_masks = contains(fields, "mask");
  const bool has_objects = std::ranges::any_of(
      fields, [](const std::string& name) { return name != "image" && name != "mask"; });
  const ImagesByStem images = find_stems(voc.images);
  const VocIds ids = find_voc_ids(source, lists_for_task(voc, has_masks), voc.images, images);
  AnnotatedImages::Contents contents{fields, ids.images_in(voc.images, images)};
  if (has_masks) {
    const fs::path& folder = options.masks.empty() ? voc.masks : options.masks;
    contents.masks.push_back({"mask", ids.images_in(folder, find_stems(folder))});
  }
  if (has_masks || has_objects) {
    contents.classes = find_voc_classes(voc, has_objects, options.encoding);
  }
  if (has_objects) {
    contents.objects = ids.files_in(voc.annotations, [&](const std::string& id) {
      return voc.annotated.contains(id) ? id + ".xml" : std::string();
    });
    contents.read_objects = VocObjects(contents.classes, options.encoding);
  }
  return flow_over<AnnotatedImages>(std::move(contents));
}

}  // namespace

FormatReader voc_format() {
  const auto fits = [](const Candidate& folder) { return !voc_folders_of(folder).empty(); };
  return {.name = "voc",
          .takes = FormatReader::folders,
          .options = {"fields", "split", "masks", "encoding"},
          .fits = fits,
          .read = read_voc,
          .reason = "it has images with Pascal VOC's XML files or lists"};
}

}  // namespace stoker
