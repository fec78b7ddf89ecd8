#pragma once

#include <cstdint>
#include <string>
#include <unordered_map>
#include <vector>

#include "formats/columns/label_codes.h"

namespace stoker {

/// A column whose cells repeat, as those of labels and splits do. Each is stored once.
class ColumnCells {
 public:
  /// `place()` names the row, and is called only for a new cell.
  template <typename Place>
  void add(const std::string& cell, const Place& place) {
    const auto [entry, is_new] = numbers_.try_emplace(cell, distinct.size());
    if (is_new) {
      distinct.push_back({cell, 0});
      places.push_back(place());
    }
    ++distinct[entry->second].count;
    of_rows.push_back(entry->second);
  }

  /// In the order of their first rows, which `places` names.
  std::vector<LabelCell> distinct;
  std::vector<std::string> places;
  /// For each row, the number of its cell among those.
  std::vector<std::uint32_t> of_rows;

 private:
  std::unordered_map<std::string, std::uint32_t> numbers_;
};

}  // namespace stoker
