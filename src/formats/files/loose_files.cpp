#include "formats/files/loose_files.h"

#include "base/encoding/text.h"
#include "data/deferred.h"
#include "formats/arrays/npy.h"
#include "formats/files/audio.h"
#include "formats/files/file_marks.h"
#include "stoker/base/error.h"
#include "stoker/image/codec.h"

namespace stoker {

Field image_file_field(fs::path path, Kind kind, bool defers) {
  const auto read = [path = std::move(path), kind] {
    return kind == Kind::image ? image::from_bytes(read_sample_file(path))
                               : image::mask_from_bytes(read_sample_file(path));
  };
  return {std::string(name_of(kind)), defers ? std::make_shared<Deferred>(read, kind) : read(),
          kind};
}

Sample LooseFiles::make_sample(std::int64_t index, bool defers) const {
  const ListedFile entry = contents_.files.at(index);
  const fs::path path = contents_.root / entry.path;
  Sample sample;
  if (contents_.medium == Medium::image) {
    sample.set(image_file_field(path, contents_.kind, defers));
  } else if (contents_.medium == Medium::audio) {
    const Audio audio = decode_audio(read_sample_file(path).bytes());
    sample = {{"audio", audio.samples}, {"sample_rate", audio.rate}};
  } else {
    sample.set({array_field_, parse_npy(read_sample_file(path).bytes())});
  }
  if (contents_.extra == Extra::label) {
    sample.set({"label", entry.label});
  } else if (contents_.extra == Extra::path) {
    sample.set({"path", entry.path});
  } else if (contents_.extra == Extra::mask) {
    sample.set(
        image_file_field(contents_.mask_root / contents_.masks.at(index).path, Kind::mask, defers));
  }
  sample.set_origin(entry.path);
  return sample;
}

void LooseFiles::will_read(std::int64_t begin, std::int64_t end) const {
  for (std::int64_t index = begin; index < end; ++index) {
    will_read_file(contents_.root / contents_.files.at(index).path);
    if (contents_.extra == Extra::mask) {
      will_read_file(contents_.mask_root / contents_.masks.at(index).path);
    }
  }
}

std::string LooseFiles::place(std::int64_t index) const {
  const ListedFile entry = contents_.files.at(index);
  if (!contents_.list.empty()) {
    return concat(contents_.list.string(), ", line ", entry.line);
  }
  const std::string path = contents_.root / entry.path;
  return contents_.masks.empty()
             ? path
             : concat(path, " with ",
                      (contents_.mask_root / contents_.masks.at(index).path).string());
}

std::string LooseFiles::fingerprint() const {
  Hasher hasher;
  hasher.add(static_cast<std::int64_t>(contents_.extra));
  hasher.add(join(contents_.classes, "\n"));
  contents_.files.for_each([&](const ListedFile& file) {
    hasher.add(file.path);
    hasher.add(file.label);
  });
  contents_.masks.for_each([&](const ListedFile& mask) { hasher.add(mask.path); });
  if (contents_.medium == Medium::array) {
    hasher.add(array_field_);
  }
  return hasher.hex();
}

std::string LooseFiles::contents_hash() const {
  return hash_of_files([this](const auto& visit) { for_each_file(visit); });
}

std::string LooseFiles::stamp() const {
  return stamp_of(fingerprint(), [this](const auto& visit) { for_each_file(visit); });
}

void LooseFiles::for_each_file(const std::function<void(const fs::path&)>& visit) const {
  contents_.files.for_each([&](const ListedFile& file) { visit(contents_.root / file.path); });
  contents_.masks.for_each([&](const ListedFile& mask) { visit(contents_.mask_root / mask.path); });
}

}  // namespace stoker
