#include "formats/coco/coco_images.h"

#include <algorithm>

#include "base/encoding/text.h"
#include "base/lists.h"
#include "formats/files/media.h"
#include "image/fusion/targets.h"
#include "image/fusion/view.h"
#include "stoker/base/error.h"
#include "stoker/image/codec.h"

namespace stoker {
namespace {

/// Where the images of "annotations/instances_val2017.json" may be, the likeliest first.
std::vector<fs::path> usual_roots(const fs::path& path) {
  const fs::path own = normal_path(path).parent_path();
  const std::string stem = (path.extension() == ".gz" ? path.stem() : path).stem();
  const std::string split = stem.substr(stem.find_last_of("_-") + 1);
  std::vector<fs::path> roots;
  for (const fs::path& base : {own, own.parent_path()}) {
    roots.insert(roots.end(), {base / split, base / "images" / split, base / split / "images"});
  }
  for (const fs::path& base : {own, own.parent_path()}) {
    roots.insert(roots.end(), {base, base / "images", base / "data"});
  }
  return roots;
}

/// One of the first few images is enough, so that a missing one is reported as that.
std::optional<fs::path> first_image_in(const fs::path& root, const CocoIndex& index) {
  for (std::size_t at = 0; at < std::min<std::size_t>(index.images.size(), 16); ++at) {
    if (fs::path file = root / index.images[at].file_name; survey::is_present(file)) {
      return file;
    }
  }
  return std::nullopt;
}

/// Whether it is a lossless picture of one channel, in a folder like "masks" or "annotations/val".
bool looks_like_label_map(const fs::path& root, const fs::path& file) {
  const auto is_for_labels = [](const fs::path& folder) {
    const std::string name = lower_case(folder.filename().string());
    return name == "annotations" || name == "labels" || name == "masks";
  };
  if (!is_for_labels(root) && !is_for_labels(root.parent_path())) {
    return false;
  }
  const Array contents = read_sample_file(file);
  return !image::format_of(contents.bytes()).empty() && !image::is_lossy(contents.bytes()) &&
         image::mask_from_bytes(contents)->shape().rank() == 2;
}

/// Without its APP1 segments, which hold EXIF and XMP. The pixels stay as they are.
std::string jpeg_without_metadata(Bytes file) {
  constexpr std::uint8_t metadata = 0xE1;
  constexpr std::uint8_t start_of_scan = 0xDA;
  std::string result(text_of(file.first(2)));
  Bytes rest = file.subspan(2);
  while (rest.size() >= 4 && !(rest[0] == 0xFF && rest[1] == start_of_scan)) {
    const bool is_segment = rest[0] == 0xFF && rest[1] != 0xFF && rest[1] >= 0xC0;
    const std::size_t size =
        is_segment ? std::min<std::size_t>(2 + load_big_endian(rest.subspan(2, 2)), rest.size())
                   : 1;
    result += is_segment && rest[1] == metadata ? std::string_view() : text_of(rest.first(size));
    rest = rest.subspan(size);
  }
  return result.append(text_of(rest));
}

/// A file of its own, so that packs and worker processes see the same.
std::shared_ptr<const Encoded> without_orientation(const Array& contents) {
  if (image::format_of(contents.bytes()) == "JPEG") {
    return image::from_bytes(jpeg_without_metadata(contents.bytes()));
  }
  const image::ImageFile file(contents, Kind::image);
  image::View view(file);
  view.set_decoding({.color = image::Color::keep, .orient = false});
  return image::from_bytes(image::encode_png(view.to_array()));
}

}  // namespace

fs::path find_coco_root(const fs::path& path, const CocoIndex& index, const fs::path& given) {
  const std::vector<fs::path> roots = given.empty() ? usual_roots(path) : std::vector{given};
  if (index.images.empty()) {
    return roots.front();
  }
  std::vector<fs::path> found;
  std::vector<fs::path> files;
  for (const fs::path& root : roots) {
    const std::optional<fs::path> file = first_image_in(root, index);
    if (file && (!given.empty() || !looks_like_label_map(root, *file)) &&
        std::ranges::none_of(files, [&](const fs::path& other) {
          return read_sample_file(other) == read_sample_file(*file);
        })) {
      found.push_back(root);
      files.push_back(*file);
    }
  }
  if (found.size() == 1) {
    return found.front();
  }
  const auto names = list_of(found, [](const fs::path& root) { return root.string(); });
  throw DataError("its images, such as '", index.images[0].file_name, "', ",
                  !found.empty()  ? "could be those in any of " + quoted_list(names)
                  : given.empty() ? std::string("are not in the usual places")
                                  : "are not in " + given.string(),
                  "; name their folder in the option 'root'");
}

std::shared_ptr<const Encoded> read_coco_image(const fs::path& root,
                                               const CocoIndex::Image& image) {
  const Array contents = read_sample_file(root / image.file_name);
  const image::Header header = image::open_decoder(contents.bytes())->header();
  const image::Size annotated(static_cast<int>(image.height), static_cast<int>(image.width));
  if (image.height == 0 || annotated == header.size) {
    return header.orientation == image::Orientation() ? image::from_bytes(contents)
                                                      : without_orientation(contents);
  }
  if (annotated != header.orientation.upright_size(header.size)) {
    throw DataError("the image is ", header.size.width, " x ", header.size.height,
                    " pixels, but annotated as ", image.width, " x ", image.height);
  }
  return image::from_bytes(contents);
}

}  // namespace stoker
