#pragma once

// What the names of a data set's files tell: which split each is of, and which are missing. Nothing
// here reads a file. Names are relative to `place`, which only errors use, and may have folders.

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace stoker {

/// The words of a name that stand for a split, in lower case: "train" for "pets_Train0.tar", and
/// none for "contest.tar".
std::vector<std::string> split_words(std::string_view name);

/// The same in their usual spelling, joined: "train" for "Training_set", and "val" for "valid".
std::string split_spelled_by(std::string_view name);

/// Whether a folder of this name, such as "data" or "train", may hold some of a set's shards.
bool names_part(std::string_view folder);

/// The split of that name, or else the only one that is another spelling of it.
std::optional<std::string> find_split(const std::vector<std::string>& splits,
                                      const std::string& wanted);

/// The same, or the only split if none is wanted. Otherwise it throws an error that lists them. An
/// empty name stands for the rows that are in no split.
std::string choose_split(std::string_view place, const std::vector<std::string>& splits,
                         const std::string& wanted);

/// Whether a column of this name, such as "split" or "subset", may have each row's split.
bool may_name_splits(std::string_view column);

/// Whether it does, with these different values.
bool are_splits(std::string_view column, const std::vector<std::string>& values);

/// The split of each name, or an empty list if the names tell of none. Where some have a split's
/// word, those without one are splits too, as "unsupervised-00000-of-00001" is.
std::vector<std::string> splits_of_names(const std::vector<std::string>& names);

/// The names of one split, in their order. "val" finds "validation" and the like, if just one
/// fits. Throws an error that lists the splits if `split` is none of them, or if it is empty and
/// there are several.
std::vector<std::string> names_in_split(std::string_view place, std::vector<std::string> names,
                                        const std::string& split);

/// Those of `all` that are not `chosen` and have a split's word, as "sample_submission.csv" has
/// not. They share their classes with the chosen ones.
std::vector<std::string> names_in_other_splits(std::vector<std::string> all,
                                               const std::vector<std::string>& chosen);

/// Throws DataError, with the missing names, if "a-00000-of-00003" lacks a partner or "a-000.tar"
/// and "a-002.tar" the one between them. `is_wanted` can excuse a name.
void check_no_shard_is_missing(std::string_view place, const std::vector<std::string>& names,
                               const std::function<bool(const std::string&)>& is_wanted = {});

/// Sorts by name, with numbers in the order of their values: "part-2" before "part-10".
void sort_naturally(std::vector<std::string>& names);

}  // namespace stoker
