#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <string_view>

#include "stoker/base/sample.h"

namespace stoker::image {

/// A JPEG or PNG file's bytes as the value of an image field. The format is told by content, and
/// only when pixels are needed, so damage is reported then. Decoding gives upright RGB,
/// height x width x 3, unless the flow starts with `Decode`.
std::shared_ptr<const Encoded> from_bytes(Array bytes);
std::shared_ptr<const Encoded> from_bytes(std::string_view bytes);
std::shared_ptr<const Encoded> from_file(const std::filesystem::path& path);

/// The PNG file of uint8 pixels, height x width x 1, 3 or 4 channels.
std::string encode_png(const Array& pixels);

}  // namespace stoker::image
