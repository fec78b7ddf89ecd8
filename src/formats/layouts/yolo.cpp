// YOLO's data.yaml, which names folders of images. Each image's labels are in a text file.
#include <algorithm>

#include "base/threads/host.h"
#include "formats/folders/mask_names.h"
#include "formats/folders/split_folders.h"
#include "formats/layouts/annotated_images.h"
#include "formats/layouts/picked_fields.h"
#include "formats/layouts/yolo_labels.h"
#include "formats/text/text_file.h"

namespace stoker {
namespace {

bool is_yolo_description(const fs::path& file, const std::string& encoding) {
  const std::string extension = lower_case(file.extension().string());
  if (extension != ".yaml" && extension != ".yml") {
    return false;
  }
  // By its keys alone, so that a slip in the syntax is reported and not taken for other text.
  const std::string text = "\n" + read_text_start(file, 1 << 20, encoding);
  const auto has_key = [&](const char* key) {
    return text.find(concat("\n", key, ":")) != std::string::npos ||
           text.starts_with(concat("\n", utf8_mark, key, ":"));
  };
  return (has_key("names") || has_key("nc")) &&
         (has_key("train") || has_key("val") || has_key("test"));
}

std::vector<std::string> yolo_descriptions_in(const Candidate& folder) {
  std::vector<std::string> names;
  std::ranges::copy_if(listing_of(folder).other_files, std::back_inserter(names),
                       [&](const std::string& name) {
                         return is_yolo_description(folder.path / name, folder.options.encoding);
                       });
  return names;
}

fs::path find_yolo_description(const Candidate& source) {
  if (!source.is_folder) {
    return source.path;
  }
  const std::vector<std::string> names = yolo_descriptions_in(source);
  if (names.size() != 1) {
    throw DataError(source.path.string(), ": expected one YAML file with YOLO's 'train' and ",
                    "'names', found ", quoted_list(names), "; open the one that describes the set");
  }
  return source.path / names[0];
}

std::string with_forward_slashes(std::string path) {
  std::ranges::replace(path, '\\', '/');
  return path;
}

/// 'path' is often that of the author's machine, and the images lie beside the description.
fs::path find_yolo_root(const fs::path& file, const std::string& declared) {
  fs::path own = normal_path(file).parent_path();
  const fs::path named = normal_path(own / with_forward_slashes(declared));
  return survey::type_of(named) == fs::file_type::directory ? named : own;
}

/// Roboflow writes "../train/images" for what lies in the root.
fs::path find_yolo_entry(const fs::path& root, const std::string& written, bool is_root_given) {
  const std::string entry = with_forward_slashes(written);
  fs::path plain = normal_path(root / entry);
  fs::path inside = entry.starts_with("../") ? normal_path(root / entry.substr(3)) : plain;
  if (!survey::is_present(inside)) {
    if (!survey::is_present(plain)) {
      throw DataError("'", printable(written), "' is not in ", root.string(),
                      "; name the data set's folder in the option 'root'");
    }
    return plain;
  }
  if (inside != plain && !is_root_given && survey::is_present(plain)) {
    throw DataError("'", printable(written), "' may be ", plain.string(), " or ", inside.string(),
                    "; name the data set's folder in the option 'root'");
  }
  return inside;
}

/// Of a folder, or of a list. In that, "./" is the list's own folder.
std::vector<std::string> yolo_images_of(const fs::path& entry, const fs::path& root,
                                        const std::string& encoding) {
  if (survey::type_of(entry) == fs::file_type::directory) {
    return list_of(find_images(entry),
                   [&](const std::string& name) { return concat(entry.string(), "/", name); });
  }
  return list_of(read_names(entry, encoding), [&](const std::string& line) {
    const std::string name = with_forward_slashes(line);
    if (!medium_by_name(name)) {
      throw DataError(entry.string(), ": expected the path of an image on each line, got '",
                      printable(line), "'");
    }
    return normal_path((name.starts_with("./") ? entry.parent_path() : root) / name).string();
  });
}

std::string label_beside(const std::string& image) { return without_extension(image) + ".txt"; }

std::string label_in_own_folder(const std::string& image) {
  constexpr std::string_view images = "/images/";
  std::string label = label_beside(image);
  if (const std::size_t mark = label.rfind(images); mark != std::string::npos) {
    label.replace(mark, images.size(), "/labels/");
  }
  return label;
}

AnnotatedImages::Files files_from_root(const fs::path& root,
                                       const std::vector<std::string>& paths) {
  AnnotatedImages::Files files{root};
  const std::string start = root.string() + "/";
  for (const std::string& path : paths) {
    files.list.add({path.starts_with(start) ? path.substr(start.size())
                                            : fs::path(path).lexically_proximate(root).string()});
  }
  return files;
}

/// An image without a file of labels has no objects. If none has one, the labels are lost.
std::vector<std::string> find_yolo_labels(const std::vector<std::string>& images) {
  for (const auto label_of : {label_in_own_folder, label_beside}) {
    if (std::ranges::any_of(images, [&](const std::string& image) {
          check_interrupt();
          return survey::is_present(label_of(image));
        })) {
      return list_of(images, label_of);
    }
  }
  throw DataError("no image has a file of labels, such as ", label_in_own_folder(images[0]),
                  "; pick 'image' alone in the option 'fields', or for class folders set the ",
                  "format to 'classes'");
}

std::vector<std::string> find_yolo_images(const std::vector<std::string>& entries,
                                          const fs::path& root, const OpenOptions& options) {
  std::vector<std::string> images;
  for (const std::string& written : entries) {
    const fs::path entry = find_yolo_entry(root, written, !options.root.empty());
    const std::vector<std::string> more = yolo_images_of(entry, root, options.encoding);
    if (more.empty()) {
      throw DataError("there are no images in ", entry.string());
    }
    append_all(images, more);
  }
  return images;
}

std::vector<std::string> pick_yolo_fields(const Candidate& source,
                                          const YoloDescription& description) {
  if (description.keypoint_count > 0) {
    auto fields = picked_fields(source, {"image", "boxes", "labels", "keypoints"}, {});
    if (contains(fields, "keypoints") && !description.keypoint_twins.empty()) {
      fields.emplace_back("keypoints.mirror");
    }
    return fields;
  }
  return picked_fields(source, {"image", "boxes", "labels"}, {"masks"});
}

DataFlow read_yolo(const Candidate& source) {
  const OpenOptions& options = source.options;
  const fs::path file = find_yolo_description(source);
  const std::string yaml = read_text_file(file, options.encoding);
  const YoloDescription description =
      with_place(file.string(), [&] { return parse_yolo_description(yaml); });
  const std::string split = split_to_open(
      source, list_of(description.splits, [](const auto& entry) { return entry.first; }));
  const std::vector<std::string> fields = pick_yolo_fields(source, description);
  const fs::path root =
      options.root.empty() ? find_yolo_root(file, description.path) : normal_path(options.root);
  return with_place(concat(file.string(), ", split '", split, "'"), [&] {
    const std::vector<std::string> images =
        find_yolo_images(description.splits.at(split), root, options);
    AnnotatedImages::Contents contents{fields, files_from_root(root, images), description.classes};
    if (fields != std::vector<std::string>{"image"}) {
      contents.objects = files_from_root(root, find_yolo_labels(images));
      contents.read_objects = [description, draws_masks = contains(fields, "masks")](
                                  const fs::path& labels, const Shape& image_shape) {
        const std::string text = is_present(labels) ? read_text_file(labels, {}) : "";
        return parse_yolo_labels(text, description, image_shape, draws_masks);
      };
    }
    return flow_over<AnnotatedImages>(std::move(contents));
  });
}

bool fits_yolo(const Candidate& source) {
  return source.is_folder ? source.options.masks.empty() && !yolo_descriptions_in(source).empty()
                          : is_yolo_description(source.path, source.options.encoding);
}

}  // namespace

FormatReader yolo_format() {
  return {.name = "yolo",
          .takes = FormatReader::both,
          .options = {"fields", "split", "root", "encoding"},
          .fits = fits_yolo,
          .read = read_yolo,
          .reason = "it has a YAML file with YOLO's splits and classes"};
}

}  // namespace stoker
