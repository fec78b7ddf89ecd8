#pragma once

#include <memory>
#include <string>
#include <vector>

#include "base/file.h"
#include "stoker/data/source.h"

namespace stoker {

/// Class folders, or a folder of images without labels.
std::shared_ptr<const Source> read_folder(const fs::path& folder);

/// The images anywhere below `folder`, relative to it and sorted by name.
std::vector<std::string> find_images(const fs::path& folder);

/// A text file of paths and labels.
std::shared_ptr<const Source> read_list(const fs::path& list);

/// Whether a file, plain or gzip, starts as an idx file does.
bool is_idx(const fs::path& path);
std::shared_ptr<const Source> read_idx(const fs::path& path);

}  // namespace stoker
