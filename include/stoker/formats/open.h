#pragma once

#include <filesystem>
#include <vector>

#include "stoker/data/data_flow.h"
#include "stoker/pack/pack.h"

namespace stoker {

/// A flow over a data set on disk, whose format is told by content:
///
/// - a pack;
/// - a folder with one folder of images for each class, numbered in the order of their names;
/// - a folder of images without labels;
/// - a text file that lists a path and a label on each line;
/// - an idx file of images, plain or gzip, with its labels file beside it.
///
/// Samples have the fields "image" and "label", unless they come from a pack with others.
DataFlow open(const std::filesystem::path& path);

/// A flow over image files, and the images anywhere below folders, in the order given. Samples
/// have the fields "image" and "path".
DataFlow open_images(const std::vector<std::filesystem::path>& paths);

/// Packs anything that `open` takes.
PackResult pack(const std::filesystem::path& source, const std::filesystem::path& path,
                const PackOptions& options = {});

}  // namespace stoker
