#pragma once

// The Python version of CIFAR. Its pickles are interpreted as plain data, and never executed.

#include <memory>
#include <string>
#include <vector>

#include "io/file.h"

namespace stoker {

/// A nameless file with the same batch in the binary version.
std::unique_ptr<File> unpickle_cifar_batch(const fs::path& path);

/// Those of the labels in "batches.meta", or of the fine labels in "meta".
std::vector<std::string> read_pickled_cifar_names(const fs::path& path);

}  // namespace stoker
