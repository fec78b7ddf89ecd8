#include "formats/folders/split_folders.h"

#include <algorithm>

#include "base/encoding/text.h"
#include "base/lists.h"

namespace stoker {
namespace {

bool spells_training(const std::string& name) {
  return has_word(name, {"train", "training", "trainval"});
}

bool spells_held_out(const std::string& name) {
  return has_word(name, {"val", "valid", "validation", "dev", "eval", "test", "testing"});
}

}  // namespace

std::string split_spelled_by(const std::string& name) {
  std::string split = has_word(name, {"train", "training"}) ? "train" : "";
  split += has_word(name, {"val", "valid", "validation"}) ? "val" : "";
  split += has_word(name, {"test", "testing"}) ? "test" : "";
  for (const std::string_view word : {"trainval", "dev", "eval"}) {
    split += has_word(name, {word}) ? word : "";
  }
  return split;
}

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
           return spells_training(name) && !list_entries(folder.path / name).folders.empty();
         });
}

std::string split_to_open(const Candidate& source, const std::vector<std::string>& splits) {
  const std::string& wanted = source.options.split;
  if (wanted.empty() && splits.size() != 1) {
    throw DataError(source.path.string(), ": there are the splits ", quoted_list(splits),
                    "; name one in the option 'split'");
  }
  if (wanted.empty() || contains(splits, wanted)) {
    return wanted.empty() ? splits[0] : wanted;
  }
  // "valid" stands for "val", but "train_extra" does not stand for "train".
  const bool is_one_word =
      std::ranges::all_of(wanted, [](char letter) { return letter >= 'a' && letter <= 'z'; });
  const std::string meant = is_one_word ? split_spelled_by(wanted) : "";
  if (meant.empty() || std::ranges::count(splits, meant, split_spelled_by) != 1) {
    throw UsageError(source.path.string(), ": there is no split '", wanted, "', only ",
                     quoted_list(splits));
  }
  return *std::ranges::find(splits, meant, split_spelled_by);
}

void refuse_split_option(const Candidate& source) {
  refuse_option("split", !source.options.split.empty(),
                concat(source.path.string(), ", which has no splits"));
}

}  // namespace stoker
