#include "formats/folders/split_folders.h"

#include <algorithm>

#include "base/encoding/text.h"
#include "base/lists.h"

namespace stoker {
namespace {

bool spells_training(const std::string& name) {
  return split_spelled_by(name).find("train") != std::string::npos;
}

bool spells_held_out(const std::string& name) {
  return std::ranges::any_of(split_words(name), std::not_fn(spells_training));
}

bool has_subfolders(const fs::path& folder) {
  return !std::ranges::all_of(list_subfolders(folder), [&](const std::string& name) {
    return is_listed_pack(folder / name);
  });
}

}  // namespace

bool has_training_and_held_out(const std::vector<std::string>& names) {
  return names.size() > 1 && names.size() <= max_layout_folders &&
         std::ranges::any_of(names, spells_training) && std::ranges::any_of(names, spells_held_out);
}

bool has_split_folders(const Candidate& folder) {
  constexpr std::size_t max_flat_splits = 4;
  const std::vector<std::string>& names = listing_of(folder).folders;
  const bool are_few = names.size() <= max_flat_splits;
  if (names.size() == 1 && !folder.options.split.empty()) {
    return !split_spelled_by(names[0]).empty();
  }
  const auto held_out = std::ranges::count_if(names, spells_held_out);
  if ((has_training_and_held_out(names) && (are_few || held_out > 1)) ||
      (are_few && held_out > 1 && held_out == std::ssize(names))) {
    return true;
  }
  // Among many classes there may well be "bullet train" and "test tube", but they hold images.
  return (names.size() == 1 || held_out > 0) &&
         std::ranges::any_of(names, [&](const std::string& name) {
           return spells_training(name) && has_subfolders(folder.path / name);
         });
}

std::string split_to_open(const Candidate& source, const std::vector<std::string>& splits) {
  return choose_split(source.path.string(), splits, source.options.split);
}

void refuse_split_option(const Candidate& source) {
  refuse_option("split", !source.options.split.empty(),
                concat(source.path.string(), ", which has no splits"));
}

}  // namespace stoker
