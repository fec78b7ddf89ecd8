// COCO's JSON of instances or keypoints, with a sample for each image.
#include <algorithm>

#include "base/encoding/text.h"
#include "data/deferred.h"
#include "formats/coco/coco_images.h"
#include "formats/coco/coco_objects.h"
#include "formats/files/file_marks.h"
#include "formats/findings.h"
#include "formats/registry.h"
#include "formats/text/text_file.h"
#include "formats/text/text_signs.h"
#include "stoker/base/error.h"

namespace stoker {
namespace {

/// Whether the file starts with one of COCO's keys.
bool starts_like_coco(const fs::path& path, const std::string& encoding = {}) {
  std::string start = read_text_start(path, 256, encoding);
  std::erase_if(start, [](char letter) { return letter >= 0 && letter <= ' '; });
  return std::ranges::any_of(
      std::array{"info", "licenses", "images", "annotations", "categories"},
      [&](const char* key) { return start.starts_with(concat("{\"", key, "\":")); });
}

std::vector<std::string> choose_fields(const CocoIndex& index,
                                       const std::vector<std::string>& wanted) {
  std::vector<std::string> fields = {"image", "boxes", "labels", "area", "iscrowd"};
  if (index.segmented_count > 0) {
    fields.emplace_back("masks");
  }
  if (index.keypoint_count > 0) {
    fields.emplace_back("keypoints");
  }
  fields.emplace_back("image_id");
  for (const std::string& name : wanted) {
    if (std::ranges::count(fields, name) == 0) {
      throw UsageError("there is no field '", name, "', only ", quoted_list(fields));
    }
  }
  // An empty mask would say that the object has no pixels.
  if (wanted.empty() && index.segmented_count < index.annotation_count &&
      std::erase(fields, "masks") > 0) {
    note_passed_over(concat("masks, which only ", index.segmented_count, " of ",
                            index.annotation_count, " annotations have; 'fields' can name them"));
  }
  return wanted.empty() ? fields : wanted;
}

/// Lets masks wait behind a Deferred until they are drawn.
class Drawn final : public Picture {
 public:
  explicit Drawn(Array masks) : Picture(Kind::mask), masks_(std::move(masks)) {}
  Array decode() const override { return masks_.copy(); }
  Array decode_as_mask(const Encoded* /*image*/, bool /*orient*/) const override {
    return decode();
  }
  Bytes bytes() const override { return masks_.bytes(); }

 private:
  Array masks_;
};

class CocoSource final : public Source, public std::enable_shared_from_this<CocoSource> {
 public:
  CocoSource(const fs::path& path, const OpenOptions& options)
      : path_(path),
        file_(open_text(path, options.encoding)),
        index_(index_coco(*file_)),
        root_(find_coco_root(path, index_, options.root)),
        fields_(choose_fields(index_, options.fields)),
        has_whole_ids_(std::ranges::all_of(
            index_.images, [](const auto& image) { return parse_integer(image.id).has_value(); })) {
  }

  std::int64_t size() const override { return std::ssize(index_.images); }

  Sample read(std::int64_t index, Context& /*context*/) const override {
    return make_sample(index_.images.at(index), /*defers=*/false);
  }

  Sample glance(std::int64_t index, Context& /*context*/) const override {
    return make_sample(index_.images.at(index), /*defers=*/true);
  }

  void will_read(std::int64_t begin, std::int64_t end) const override {
    for (std::int64_t index = begin; index < end; ++index) {
      const CocoIndex::Image& image = index_.images.at(index);
      will_read_file(root_ / image.file_name);
      for (const auto& annotation : image.annotations) {
        file_->will_read(annotation.offset, annotation.size);
      }
    }
  }

  std::string place(std::int64_t index) const override {
    const CocoIndex::Image& image = index_.images.at(index);
    return concat(path_.string(), ", image ", image.id, ", ", image.file_name);
  }

  std::vector<std::string> classes() const override { return index_.classes; }

  std::string fingerprint() const override {
    Hasher hasher;
    hasher.add(join(fields_, "\n"));
    mark_contents(hasher, *file_);
    return hasher.hex();
  }

  std::string contents_hash() const override {
    return hash_of_files([this](const auto& visit) { for_each_image(visit); });
  }

  std::string stamp() const override {
    return stamp_of(fingerprint(), [this](const auto& visit) {
      visit(path_);
      for_each_image(visit);
    });
  }

 private:
  void for_each_image(const std::function<void(const fs::path&)>& visit) const {
    for (const CocoIndex::Image& image : index_.images) {
      visit(root_ / image.file_name);
    }
  }

  Sample make_sample(const CocoIndex::Image& image, bool defers) const {
    const std::vector<Field> objects = read_coco_objects(*file_, index_, image);
    const auto self = shared_from_this();
    const auto file = [self, &image] { return read_coco_image(self->root_, image); };
    const auto masks = [self, &image] { return std::make_shared<Drawn>(self->read_masks(image)); };
    Sample sample;
    for (const std::string& name : fields_) {
      if (name == "image") {
        sample.set({name, defers ? std::make_shared<Deferred>(file) : file()});
      } else if (name == "masks") {
        sample.set(defers ? Field(name, std::make_shared<Deferred>(masks, Kind::mask))
                          : Field(name, read_masks(image)));
      } else if (name == "image_id") {
        sample.set(has_whole_ids_ ? Field(name, parse_integer(image.id).value())
                                  : Field(name, unquoted_id(image.id)));
      } else {
        sample.set(*std::ranges::find(objects, name, &Field::name));
      }
    }
    if (sample.find("keypoints") != nullptr && !index_.mirrors.empty()) {
      sample.set(objects.back());
    }
    sample.set_origin(image.file_name);
    return sample;
  }

  Array read_masks(const CocoIndex::Image& image) const {
    const Shape shape = image.height > 0 && image.width > 0
                            ? Shape{image.height, image.width}
                            : read_coco_image(root_, image)->shape();
    return read_coco_masks(*file_, image, shape[0], shape[1]);
  }

  fs::path path_;
  std::unique_ptr<File> file_;
  CocoIndex index_;
  fs::path root_;
  std::vector<std::string> fields_;
  bool has_whole_ids_;
};

bool fits_coco(const Candidate& file) {
  return (starts_like_coco(file.path, file.options.encoding) ||
          lower_case(file.path.extension().string()) == ".json") &&
         !has_json_rows(file);
}

DataFlow read_coco(const Candidate& file) {
  const fs::path& path = file.path;
  if (!trim(read_text_start(path, 256, file.options.encoding)).starts_with('{')) {
    throw DataError(path.string(), ": this JSON is not COCO's, which is one object; to read its ",
                    "lines, set the format to 'text'");
  }
  return with_place(path.string(), [&] { return flow_over<CocoSource>(path, file.options); });
}

}  // namespace

FormatReader coco_format() {
  return {.name = "coco",
          .options = {"fields", "root", "encoding"},
          .fits = fits_coco,
          .read = read_coco,
          .reason = "it is one JSON object"};
}

void refuse_coco_folder(const fs::path& folder) {
  const fs::path annotations = folder / "annotations";
  if (type_of(annotations) != fs::file_type::directory) {
    return;
  }
  std::vector<std::string> names = list_entries(annotations).other_files;
  std::erase_if(names, [&](const std::string& name) {
    return !name.ends_with(".json") || !starts_like_coco(annotations / name);
  });
  if (!names.empty()) {
    throw DataError(folder.string(), ": this is a COCO data set; open one of the files in ",
                    annotations.string(), ": ", quoted_list(names));
  }
}

}  // namespace stoker
