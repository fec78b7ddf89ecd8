#pragma once

// Telling by their names which images are masks, and whose.

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "formats/files/file_list.h"
#include "io/file.h"

namespace stoker {

std::string without_extension(const std::string& path);

/// "a" for "a_mask" or "a-gt", which are paths without the extension.
std::optional<std::string> without_mask_suffix(const std::string& stem);

/// Paths, by what they are without the extension.
using ImagesByStem = std::map<std::string, std::string>;

/// Of the images at any depth. Throws DataError if there are none, or two share a stem.
ImagesByStem find_stems(const fs::path& folder);

/// One of the files that is named as the mask of another, as "a_mask.png" is beside "a.jpg".
std::optional<std::string> find_mask_beside_image(const FileList& files);

/// Whether a folder with this name holds images, as opposed to their masks or to a class.
bool names_image_folder(const std::string& name);

/// Whether these few names hold one for images and another for masks.
bool has_images_and_masks(const std::vector<std::string>& names);

}  // namespace stoker
