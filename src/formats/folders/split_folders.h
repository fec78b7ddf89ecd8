#pragma once

// Splits that are folders or files with names such as "train", "seg_test" and "val2017".

#include <string>
#include <vector>

#include "formats/files/shard_names.h"
#include "formats/registry.h"

namespace stoker {

/// Whether these few names hold one for training and another for testing.
bool has_training_and_held_out(const std::vector<std::string>& names);

/// Whether the folders in this one are splits, which would otherwise pass for classes or be mixed.
bool has_split_folders(const Candidate& folder);

/// Which of `splits` the option 'split' picks, by its name or by another spelling. One split alone
/// needs no picking. Otherwise the error lists them.
std::string split_to_open(const Candidate& source, const std::vector<std::string>& splits);

/// For a source that turns out to have none.
void refuse_split_option(const Candidate& source);

}  // namespace stoker
