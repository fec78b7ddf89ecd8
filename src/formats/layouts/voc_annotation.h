#pragma once

#include <array>
#include <string>
#include <vector>

namespace stoker {

/// One of Pascal VOC's XML files, with its numbers as they are written.
struct VocAnnotation {
  struct Entry {
    std::string name;
    /// xmin, ymin, xmax, ymax
    std::array<double, 4> box = {};
    bool is_difficult = false;
  };

  /// Both 0 if the file does not give them.
  double width = 0;
  double height = 0;
  /// Without their parts, such as a person's hands.
  std::vector<Entry> objects;
};

/// Of UTF-8 text. Throws DataError if it is not well formed, or an object lacks its name or box.
VocAnnotation parse_voc_annotation(const std::string& xml);

}  // namespace stoker
