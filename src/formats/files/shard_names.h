#pragma once

// What the names of a data set's files tell: which split each is of, and which are missing. Nothing
// here reads a file. Names are relative to `place`, which only errors use, and may have folders.

#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace stoker {

/// The words of a name that stand for a split, in lower case: "train" for "pets_Train0.tar",
/// "test-dev" for "test/dev.csv", and nothing for "contest.tar".
std::string split_words_in(std::string_view name);

/// The split of each name, or an empty list if the names tell of none. Where some have a split's
/// word, those without one are splits too, as "unsupervised-00000-of-00001" is.
std::vector<std::string> splits_of_names(const std::vector<std::string>& names);

/// The names of one split, in their order. "val" finds "validation" and the like, if just one
/// fits. Throws an error that lists the splits if `split` is none of them, or if it is empty and
/// there are several.
std::vector<std::string> names_in_split(std::string_view place, std::vector<std::string> names,
                                        const std::string& split);

/// Throws DataError, with the missing names, if "a-00000-of-00003" lacks a partner or "a-000.tar"
/// and "a-002.tar" the one between them. `is_wanted` can excuse a name.
void check_no_shard_is_missing(std::string_view place, const std::vector<std::string>& names,
                               const std::function<bool(const std::string&)>& is_wanted = {});

/// Sorts by name, with numbers in the order of their values: "part-2" before "part-10".
void sort_naturally(std::vector<std::string>& names);

}  // namespace stoker
