#include "formats/merged_classes.h"

#include <algorithm>
#include <optional>
#include <set>

#include "base/lists.h"
#include "data/labels.h"

namespace stoker {
namespace {

using ClassNames = std::vector<std::string>;

/// Nothing if a number has two names, or a name two numbers.
std::optional<ClassNames> merge_by_number(const std::vector<ClassNames>& lists) {
  ClassNames merged;
  for (const ClassNames& list : lists) {
    for (std::int64_t label = 0; label < std::ssize(list); ++label) {
      const std::string gap = unused_class(label);
      if (label == std::ssize(merged)) {
        merged.push_back(list[label]);
      } else if (merged[label] == gap) {
        merged[label] = list[label];
      } else if (list[label] != gap && list[label] != merged[label]) {
        return std::nullopt;
      }
    }
  }
  const bool are_distinct = std::set(merged.begin(), merged.end()).size() == merged.size();
  return are_distinct ? std::optional(merged) : std::nullopt;
}

}  // namespace

ClassNames merge_classes(std::vector<ClassNames> lists) {
  std::erase(lists, ClassNames());
  if (const std::optional<ClassNames> merged = merge_by_number(lists)) {
    return *merged;
  }
  ClassNames classes = lists[0];
  for (const ClassNames& list : lists) {
    classes.erase(std::ranges::mismatch(classes, list).in1, classes.end());
  }
  std::set<std::string> rest;
  for (const ClassNames& list : lists) {
    for (std::int64_t label = std::ssize(classes); label < std::ssize(list); ++label) {
      if (list[label] != unused_class(label)) {
        rest.insert(list[label]);
      }
    }
  }
  append_all(classes, rest);
  return classes;
}

}  // namespace stoker
