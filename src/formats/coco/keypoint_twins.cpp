#include "formats/coco/keypoint_twins.h"

#include <algorithm>
#include <array>
#include <map>
#include <numeric>

#include "base/encoding/text.h"

namespace stoker {
namespace {

/// The names that the right twin of a left keypoint may have, the likeliest first. An initial is
/// tried at either end, as in "lknee" and "knee_l", and as a word of its own.
std::vector<std::string> right_hand_names(const std::string& name) {
  constexpr std::array<std::array<std::string_view, 2>, 4> sides = {
      {{"left", "right"}, {"_l_", "_r_"}, {"-l-", "-r-"}, {" l ", " r "}}};
  std::vector<std::string> names;
  for (const auto& [left, right] : sides) {
    if (const std::size_t at = name.find(left); at != std::string::npos) {
      names.push_back(std::string(name).replace(at, left.size(), right));
    }
  }
  if (name.starts_with('l')) {
    names.push_back("r" + name.substr(1));
  }
  if (name.ends_with('l')) {
    names.push_back(name.substr(0, name.size() - 1) + "r");
  }
  return names;
}

}  // namespace

std::vector<std::int64_t> twins_of_keypoints(const std::vector<std::string>& names) {
  std::map<std::string, std::int64_t> numbers;
  for (std::int64_t point = 0; point < std::ssize(names); ++point) {
    numbers.emplace(lower_case(names[point]), point);
  }
  std::vector<std::int64_t> twins(names.size());
  std::iota(twins.begin(), twins.end(), 0);
  for (const auto& [name, left] : numbers) {
    for (const std::string& other : right_hand_names(name)) {
      const auto right = numbers.find(other);
      if (right != numbers.end() && twins[left] == left && twins[right->second] == right->second) {
        std::swap(twins[left], twins[right->second]);
      }
    }
  }
  return twins;
}

bool are_without_sides(const std::vector<std::string>& names) {
  return std::ranges::all_of(names, [](const std::string& given) {
    const std::string name = lower_case(given);
    return name.find_first_not_of("0123456789") != std::string::npos &&
           name.find("left") == std::string::npos && name.find("right") == std::string::npos;
  });
}

}  // namespace stoker
