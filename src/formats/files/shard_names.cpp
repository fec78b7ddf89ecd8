#include "formats/files/shard_names.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <iomanip>
#include <map>
#include <optional>
#include <set>

#include "base/encoding/text.h"
#include "base/lists.h"
#include "formats/findings.h"
#include "stoker/base/error.h"

namespace stoker {
namespace {

constexpr std::string_view shard_digits = "0123456789";
// A longer number is a date or an id.
constexpr std::size_t max_shard_digits = 7;
constexpr std::size_t max_missing_named = 12;

/// Each word for a split, and the usual word for the same.
const std::map<std::string, std::string, std::less<>>& split_synonyms() {
  static const std::map<std::string, std::string, std::less<>> words = {
      {"train", "train"},  {"training", "train"}, {"trainval", "trainval"}, {"val", "val"},
      {"valid", "val"},    {"validation", "val"}, {"dev", "val"},           {"test", "test"},
      {"testing", "test"}, {"eval", "eval"},      {"evaluation", "eval"}};
  return words;
}

/// "train-00003-of-01024.tar" is "train-", 3, "-of-01024" and ".tar".
struct ShardNumber {
  std::string prefix;
  std::string digits;
  std::string total_text;
  std::string suffix;

  std::int64_t value() const { return parse_integer(digits).value_or(0); }
  std::int64_t total() const { return parse_integer(total_text.substr(4)).value_or(0); }
};

/// The number that ends at `end`.
std::optional<ShardNumber> shard_number_at(const std::string& name, std::size_t end,
                                           std::size_t total_size) {
  const std::size_t begin = name.substr(0, end).find_last_not_of(shard_digits) + 1;
  if (begin == end || end - begin > max_shard_digits) {
    return std::nullopt;
  }
  return ShardNumber{name.substr(0, begin), name.substr(begin, end - begin),
                     name.substr(end, total_size), name.substr(end + total_size)};
}

/// The number before "-of-" and a total, or else the last that ends the name or a dot follows.
std::optional<ShardNumber> shard_number_in(const std::string& name) {
  const std::size_t base = name.rfind('/') + 1;
  for (const std::string_view mark : {"-of-", "_of_"}) {
    if (const std::size_t at = name.rfind(mark); at != std::string::npos && at >= base) {
      const std::size_t end = std::min(name.find_first_not_of(shard_digits, at + 4), name.size());
      if (end > at + 4 && end - at - 4 <= max_shard_digits) {
        return shard_number_at(name, at, end - at);
      }
    }
  }
  for (std::size_t end = name.size(); end != std::string::npos && end > base;
       end = name.rfind('.', end - 1)) {
    if (std::optional<ShardNumber> number = shard_number_at(name, end, 0)) {
      return number;
    }
  }
  return std::nullopt;
}

/// What the shards of a set that states its total are called, as the Hub and TFDS write it:
/// "validation_matched" in "validation_matched-00000-of-00001.parquet" and in
/// "glue-validation_matched.tfrecord-00000-of-00001". Empty for any other name.
std::string counted_set_of(const std::string& name) {
  const std::optional<ShardNumber> number = shard_number_in(name);
  if (!number || number->total_text.empty()) {
    return {};
  }
  std::string set = number->prefix.substr(number->prefix.rfind('/') + 1);
  if (const std::size_t at = set.find(".tfrecord"); at != std::string::npos) {
    set.resize(at);
    set.erase(0, set.rfind('-') + 1);
  }
  return set.substr(0, set.find_last_not_of("-_. ") + 1);
}

/// For a name that has no split's word: its first part, without a number at the end.
std::string improvised_split(const std::string& name) {
  const std::string first = name.substr(0, name.find_first_of("/."));
  const std::string stem = first.substr(0, first.find_last_not_of("-_ 0123456789") + 1);
  return stem.empty() ? "other" : stem;
}

/// The shards whose names differ only in their number, or in a hash after the total.
struct ShardSeries {
  ShardNumber example;
  std::set<std::int64_t> numbers = {};

  /// The first and the last number that there should be.
  std::pair<std::int64_t, std::int64_t> span() const {
    const std::int64_t first = *numbers.begin();
    const std::int64_t last = *numbers.rbegin();
    if (!example.total_text.empty()) {
      const std::int64_t total = example.total();
      return last < total ? std::pair(std::int64_t{0}, total - 1)
                          : std::pair(std::min<std::int64_t>(first, 1), total);
    }
    // Years, sizes and offsets are numbers too, but they start elsewhere or lie far apart.
    const bool counts = (first == 0 || (first == 1 && example.digits.size() > 1)) &&
                        last - first < 2 * std::ssize(numbers);
    return {first, counts ? last : first};
  }

  std::string name_of(std::int64_t number) const {
    return concat(example.prefix, std::setfill('0'),
                  std::setw(static_cast<int>(example.digits.size())), number, example.total_text,
                  example.suffix);
  }
};

std::map<std::string, ShardSeries> series_among(const std::vector<std::string>& names) {
  std::map<std::string, ShardSeries> all;
  for (const std::string& name : names) {
    if (const std::optional<ShardNumber> number = shard_number_in(name)) {
      const std::string key = number->prefix + "/" + number->total_text;
      ShardSeries& series = all.try_emplace(key, ShardSeries{*number}).first->second;
      if (number->digits.size() < series.example.digits.size()) {
        series.example = *number;  // The shortest shows how wide numbers are padded.
      }
      series.numbers.insert(number->value());
    }
  }
  return all;
}

}  // namespace

std::vector<std::string> split_words(std::string_view name) {
  std::vector<std::string> found;
  std::string word;
  for (const char letter : lower_case(name) + " ") {
    if (letter >= 'a' && letter <= 'z') {
      word += letter;
      continue;
    }
    if (split_synonyms().contains(word) && !contains(found, word)) {
      found.push_back(word);
    }
    word.clear();
  }
  return found;
}

std::string split_spelled_by(std::string_view name) {
  const auto usual = [](const std::string& word) { return split_synonyms().at(word); };
  return join(list_of(split_words(name), usual), "");
}

bool names_part(std::string_view folder) {
  return folder == "data" || !split_words(folder).empty();
}

std::optional<std::string> find_split(const std::vector<std::string>& splits,
                                      const std::string& wanted) {
  if (!wanted.empty() && contains(splits, wanted)) {
    return wanted;
  }
  // "valid" stands for "val", but "train_extra" does not stand for "train".
  const auto meant = split_synonyms().find(lower_case(wanted));
  std::vector<std::string> alike = splits;
  std::erase_if(alike, [&](const std::string& split) {
    return meant == split_synonyms().end() || split_spelled_by(split) != meant->second;
  });
  return alike.size() == 1 ? std::optional(alike[0]) : std::nullopt;
}

std::string choose_split(std::string_view place, const std::vector<std::string>& splits,
                         const std::string& wanted) {
  const std::optional<std::string> found =
      wanted.empty() && splits.size() == 1 ? splits[0] : find_split(splits, wanted);
  note_splits(splits, found.value_or(""));
  if (found) {
    return *found;
  }
  std::vector<std::string> names = splits;
  const bool has_unnamed = std::erase(names, "") > 0;
  if (!wanted.empty() || names.empty()) {
    throw UsageError(place, ": there is no split '", wanted, "', ",
                     names.empty() ? "nor any other" : "only " + quoted_list(names));
  }
  throw DataError(place, ": it has the splits ", quoted_list(names),
                  has_unnamed ? " and rows without one" : "", "; choose one, as in split=\"",
                  find_split(names, "train").value_or(names[0]), "\"");
}

bool may_name_splits(std::string_view column) {
  return contains(std::array{"split", "subset", "set", "partition", "usage"}, lower_case(column));
}

bool are_splits(std::string_view column, const std::vector<std::string>& values) {
  constexpr std::size_t max_splits = 32;
  const bool is_usual = std::ranges::any_of(values, [](const std::string& value) {
    return split_synonyms().contains(lower_case(value));
  });
  const bool are_few = values.size() <= max_splits;
  return lower_case(column) == "split" ? is_usual || are_few : is_usual && are_few;
}

std::vector<std::string> splits_of_names(const std::vector<std::string>& names) {
  std::vector<std::string> splits =
      list_of(names, [](const std::string& name) { return join(split_words(name), "-"); });
  if (std::ranges::all_of(splits, [](const std::string& split) { return split.empty(); })) {
    return {};
  }
  const std::vector<std::string> sets = list_of(names, counted_set_of);
  std::map<std::string, std::set<std::string>> sets_by_words;
  for (std::size_t at = 0; at < names.size(); ++at) {
    sets_by_words[splits[at]].insert(sets[at]);
  }
  for (std::size_t at = 0; at < names.size(); ++at) {
    const bool shares_words =
        sets_by_words[splits[at]].size() > 1 && !split_words(sets[at]).empty();
    if (!sets[at].empty() && (splits[at].empty() || shares_words)) {
      splits[at] = sets[at];
    } else if (splits[at].empty()) {
      splits[at] = improvised_split(names[at]);
    }
  }
  return splits;
}

std::vector<std::string> names_in_split(std::string_view place, std::vector<std::string> names,
                                        const std::string& split) {
  const std::vector<std::string> splits = splits_of_names(names);
  const std::set<std::string> distinct(splits.begin(), splits.end());
  if (split.empty() && distinct.size() <= 1) {
    return names;
  }
  if (distinct.empty()) {
    throw UsageError(place, ": the option 'split' does not apply, since no file is named after a ",
                     "split: ", quoted_list(names));
  }
  const std::string chosen = choose_split(place, list_of(distinct), split);
  std::vector<std::string> kept;
  for (std::size_t at = 0; at < names.size(); ++at) {
    if (splits[at] == chosen) {
      kept.push_back(std::move(names[at]));
    }
  }
  return kept;
}

std::vector<std::string> names_in_other_splits(std::vector<std::string> all,
                                               const std::vector<std::string>& chosen) {
  const std::set<std::string_view> taken(chosen.begin(), chosen.end());
  std::erase_if(all, [&](const std::string& name) {
    return taken.contains(name) || split_words(name).empty();
  });
  return all;
}

void check_no_shard_is_missing(std::string_view place, const std::vector<std::string>& names,
                               const std::function<bool(const std::string&)>& is_wanted) {
  std::vector<std::string> missing;
  std::map<std::string, std::string> counted;
  for (const auto& [key, series] : series_among(names)) {
    const std::string example = series.name_of(series.example.value());
    if (!series.example.total_text.empty() &&
        !counted.emplace(series.example.prefix, example).second) {
      throw DataError(place, ": '", counted[series.example.prefix], "' and '", example,
                      "' are shards of two versions of a data set; remove one version, or open ",
                      "a pattern that matches only the other");
    }
    const auto [first, last] = series.span();
    for (std::int64_t number = first; number <= last && missing.size() < max_missing_named;
         ++number) {
      if (!series.numbers.contains(number) && (!is_wanted || is_wanted(series.name_of(number)))) {
        missing.push_back(series.name_of(number));
      }
    }
  }
  if (!missing.empty()) {
    throw DataError(place,
                    missing.size() == 1 ? ": a shard is missing: " : ": shards are missing: ",
                    quoted_list(missing), missing.size() < max_missing_named ? "" : " at least",
                    "; to read only the others, open a list of their paths");
  }
}

void sort_naturally(std::vector<std::string>& names) {
  std::ranges::sort(names, [](const std::string& left, const std::string& right) {
    return strverscmp(left.c_str(), right.c_str()) < 0;
  });
}

}  // namespace stoker
