#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace stoker {

/// What YOLO's data.yaml says. Its "download" script is never looked at.
struct YoloDescription {
  std::string path;
  /// For each split, its folders of images or lists of them.
  std::map<std::string, std::vector<std::string>> splits;
  /// Empty if only their count is given.
  std::vector<std::string> classes;
  std::int64_t class_count = 0;
  /// For each object, with 2 or 3 numbers each. 0 unless the set is one of poses.
  std::int64_t keypoint_count = 0;
  std::int64_t keypoint_size = 0;
  /// The keypoint that each becomes in a mirrored image. Empty if it is not given.
  std::vector<std::int64_t> keypoint_twins;
};

/// Throws DataError unless the text is YAML with classes and at least one split.
YoloDescription parse_yolo_description(const std::string& yaml);

}  // namespace stoker
