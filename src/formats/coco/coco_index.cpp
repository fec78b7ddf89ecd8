#include "formats/coco/coco_index.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>
#include <unordered_map>

#include "base/lists.h"
#include "data/labels.h"
#include "formats/coco/coco_json.h"
#include "formats/coco/json_scanner.h"
#include "formats/coco/keypoint_twins.h"
#include "formats/size_limits.h"

namespace stoker {
namespace {

constexpr std::int64_t max_named_category = 100'000;
constexpr std::uint64_t max_annotation_size = std::uint64_t{64} << 20;
constexpr double max_side = 1 << 20;

/// The same text for the same id, however it was written.
std::string id_text(const Json& id) {
  if (!id.is_number() && !id.is_string()) {
    throw DataError("expected an id to be a number or a string, got ", id.type_name());
  }
  const bool is_whole = id.is_number_float() && std::abs(id.get<double>()) < 0x1p53 &&
                        id.get<double>() == std::floor(id.get<double>());
  return is_whole ? std::to_string(id.get<std::int64_t>()) : to_text(id);
}

std::int64_t side_of(const Json& image, const char* key) {
  const double side =
      image.contains(key) && !image[key].is_null() ? coco_number<double>(image[key]) : 0;
  if (side < 0 || side > max_side) {
    throw DataError("expected the ", key, " to be from 0 to ", std::lround(max_side), ", got ",
                    side);
  }
  return static_cast<std::int64_t>(side);
}

CocoIndex::Image image_of(const Json& image) {
  std::string name;
  if (!image.contains("file_name") && image.contains("coco_url")) {  // As in LVIS.
    const auto address = image["coco_url"].get<std::string>();
    name = address.substr(address.rfind('/', address.rfind('/') - 1) + 1);
  } else {
    name = image.at("file_name").get<std::string>();
  }
  std::ranges::replace(name, '\\', '/');
  return {id_text(image.at("id")), std::move(name), side_of(image, "height"),
          side_of(image, "width")};
}

class Indexer {
 public:
  explicit Indexer(const File& file) : scanner_(file) {}

  CocoIndex run() {
    bool has_images = false;
    scanner_.for_each_member([&](const std::string& key) {
      if (key == "images") {
        has_images = true;
        for_each_entry(key,
                       [&] { index_.images.push_back(read_coco_json(scanner_.take(), image_of)); });
      } else if (key == "annotations") {
        for_each_entry(key, [&] { add_annotation(); });
      } else if (key == "categories") {
        for_each_entry(key, [&] { add_category(); });
      } else {
        scanner_.skip();
      }
    });
    if (!has_images || scanner_.peek() != '\0') {
      throw DataError("this JSON is not COCO's, which is one object with 'images', 'annotations' ",
                      "and 'categories'; to read its lines, set the format to 'text'");
    }
    match_annotations();
    name_classes();
    settle_mirrors();
    return std::move(index_);
  }

 private:
  void for_each_entry(const std::string& key, const std::function<void()>& visit) {
    std::int64_t number = 0;
    scanner_.for_each_element([&] {
      try {
        visit();
      } catch (Error& error) {
        error.add_place(concat(key, "[", number, "]"));
        throw;
      }
      ++number;
    });
  }

  void add_category() {
    read_coco_json(scanner_.take(), [&](const Json& category) {
      const auto id = coco_number<std::int64_t>(category.at("id"));
      const Json name = category.value("name", Json(id));
      if (!categories_.emplace(id, name.is_string() ? name.get<std::string>() : to_text(name))
               .second) {
        throw DataError("a second category has the id ", id);
      }
      if (const Json points = category.value("keypoints", Json());
          points.is_array() && !points.empty()) {
        const std::vector<std::string> names = list_of(points, [](const Json& point) {
          return point.is_string() ? point.get<std::string>() : std::string();
        });
        index_.mirrors[id] = twins_of_keypoints(names);
        may_have_sides_ = may_have_sides_ || !are_without_sides(names);
      }
    });
  }

  void add_annotation() {
    const std::uint64_t start = scanner_.offset();
    std::string image_id;
    scanner_.for_each_member([&](const std::string& key) {
      if (key == "image_id") {
        image_id = unquoted_id(read_json(scanner_.take(), id_text));
      } else if (key == "segmentation") {
        index_.segmented_count += count_parts() > 0 ? 1 : 0;
      } else if (key == "keypoints") {
        index_.keypoint_count = std::max(index_.keypoint_count, count_parts() / 3);
      } else if (key == "caption" || key == "segments_info") {
        throw DataError("COCO's ", key == "caption" ? "captions" : "panoptic segments",
                        " are not supported, only its instances and keypoints");
      } else {
        scanner_.skip();
      }
    });
    if (image_id.empty()) {
      throw DataError("the key 'image_id' is missing");
    }
    check_count(scanner_.offset() - start, max_annotation_size, "bytes in an annotation");
    annotations_[image_id].push_back({start, scanner_.offset() - start});
    ++index_.annotation_count;
  }

  /// Skips a value, and counts its elements or members.
  std::int64_t count_parts() {
    std::int64_t count = 0;
    const auto skip_part = [&](const auto&... /*key*/) {
      scanner_.skip();
      ++count;
    };
    if (scanner_.peek() == '[') {
      scanner_.for_each_element(skip_part);
    } else if (scanner_.peek() == '{') {
      scanner_.for_each_member(skip_part);
    } else {
      scanner_.skip();
    }
    return count;
  }

  void match_annotations() {
    std::set<std::string> seen;
    for (CocoIndex::Image& image : index_.images) {
      if (!seen.insert(unquoted_id(image.id)).second) {
        throw DataError("two images have the id ", image.id);
      }
      if (auto entry = annotations_.extract(unquoted_id(image.id))) {
        image.annotations = std::move(entry.mapped());
      }
    }
    if (!annotations_.empty()) {
      throw DataError("there are annotations for the image_id ", annotations_.begin()->first,
                      ", but no image has that id");
    }
  }

  /// Makes each list as long as the keypoints are, which are padded to one length.
  void settle_mirrors() {
    bool has_twins = false;
    for (auto& [id, twins] : index_.mirrors) {
      twins.resize(index_.keypoint_count, -1);
      for (std::int64_t point = 0; point < index_.keypoint_count; ++point) {
        const bool is_there = twins[point] >= 0 && twins[point] < index_.keypoint_count;
        twins[point] = is_there ? twins[point] : point;
        has_twins = has_twins || twins[point] != point;
      }
    }
    if (may_have_sides_ && !has_twins) {
      index_.mirrors.clear();
    }
  }

  /// Class names must differ, and those of categories need not.
  void name_classes() {
    index_.category_ids = list_of(categories_, [](const auto& entry) { return entry.first; });
    if (categories_.empty() || index_.category_ids.front() < 0 ||
        index_.category_ids.back() > max_named_category) {
      return;
    }
    std::set<std::string> seen;
    for (std::int64_t id = 0; id <= index_.category_ids.back(); ++id) {
      const std::string name = categories_.contains(id) ? categories_[id] : unused_class(id);
      index_.classes.push_back(seen.insert(name).second ? name : concat(name, " ", id));
    }
  }

  JsonScanner scanner_;
  CocoIndex index_;
  std::map<std::int64_t, std::string> categories_;
  std::unordered_map<std::string, std::vector<CocoIndex::Annotation>> annotations_;
  bool may_have_sides_ = false;
};

}  // namespace

CocoIndex index_coco(const File& file) { return Indexer(file).run(); }

}  // namespace stoker
