#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "io/file.h"

namespace stoker {

/// What is kept in memory of a COCO file. Annotations, which are nearly all of it, stay on disk.
struct CocoIndex {
  /// Where the JSON of one annotation lies in the file.
  struct Annotation {
    std::uint64_t offset = 0;
    std::uint64_t size = 0;
  };

  struct Image {
    /// As JSON, so a string has its quotes.
    std::string id;
    std::string file_name;
    /// Both 0 if the file does not give them.
    std::int64_t height = 0;
    std::int64_t width = 0;
    std::vector<Annotation> annotations = {};
  };

  std::vector<Image> images;
  /// By category id, with a made-up name for each id that is not used. Empty if there are no
  /// categories, or their ids are too large to count through.
  std::vector<std::string> classes;
  /// The ids of the categories, sorted.
  std::vector<std::int64_t> category_ids;
  std::int64_t annotation_count = 0;
  std::int64_t segmented_count = 0;
  /// The most that an annotation has.
  std::int64_t keypoint_count = 0;
  /// By category id, for those that name keypoints: the number of each one's twin on the other side
  /// of the body, or its own. Empty if the names neither pair any nor rule out sides.
  std::map<std::int64_t, std::vector<std::int64_t>> mirrors;
};

/// An image's id without the quotes of a string, so that 7 and "7" are the same.
inline std::string unquoted_id(const std::string& id) {
  return id.starts_with('"') ? id.substr(1, id.size() - 2) : id;
}

/// Throws DataError if the file is not COCO's, or its annotations do not match its images.
CocoIndex index_coco(const File& file);

/// Throws DataError, naming the files to open, for the folder that holds COCO's "annotations".
void refuse_coco_folder(const fs::path& folder);

}  // namespace stoker
