#include "formats/layouts/annotated_images.h"

#include "base/encoding/text.h"
#include "base/lists.h"
#include "formats/files/file_marks.h"
#include "formats/files/loose_files.h"

namespace stoker {

Sample AnnotatedImages::make_sample(std::int64_t index, bool defers) const {
  const bool has_objects = !contents_.objects.list.empty();
  const bool needs_image = has_objects || contains(contents_.fields, "image");
  Sample all;
  const Field picture =
      image_file_field(contents_.images.at(index), Kind::image, defers || !needs_image);
  if (has_objects) {
    all = contents_.read_objects(contents_.objects.at(index), picture.encoded()->shape());
  }
  all.set(picture);
  for (const Masks& masks : contents_.masks) {
    Field mask = image_file_field(masks.files.at(index), Kind::mask, defers);
    mask.name = masks.field;
    all.set(std::move(mask));
  }
  Sample sample;
  for (const std::string& name : contents_.fields) {
    sample.set(all.field(name));
  }
  sample.set_origin(contents_.images.list.at(index).path);
  return sample;
}

std::vector<const AnnotatedImages::Files*> AnnotatedImages::all_files() const {
  std::vector<const Files*> all = {&contents_.images};
  if (!contents_.objects.list.empty()) {
    all.push_back(&contents_.objects);
  }
  append_all(all, list_of(contents_.masks, [](const Masks& masks) { return &masks.files; }));
  return all;
}

void AnnotatedImages::will_read(std::int64_t begin, std::int64_t end) const {
  for (const Files* files : all_files()) {
    for (std::int64_t index = begin; index < end; ++index) {
      will_read_file(files->at(index));
    }
  }
}

std::string AnnotatedImages::place(std::int64_t index) const {
  return join(list_of(all_files(), [&](const Files* files) { return files->at(index).string(); }),
              " with ");
}

std::string AnnotatedImages::fingerprint() const {
  Hasher hasher;
  hasher.add(join(contents_.fields, "\n"));
  hasher.add(join(contents_.classes, "\n"));
  for (const Files* files : all_files()) {
    files->list.for_each([&](const ListedFile& file) { hasher.add(file.path); });
  }
  return hasher.hex();
}

std::string AnnotatedImages::contents_hash() const {
  return hash_of_files([this](const auto& visit) { for_each_file(visit); });
}

std::string AnnotatedImages::stamp() const {
  return stamp_of(fingerprint(), [this](const auto& visit) { for_each_file(visit); });
}

void AnnotatedImages::for_each_file(const std::function<void(const fs::path&)>& visit) const {
  for (const Files* files : all_files()) {
    files->list.for_each(
        [&](const ListedFile& file) { visit(normal_path(files->root / file.path)); });
  }
}

}  // namespace stoker
