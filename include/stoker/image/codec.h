#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <string_view>

#include "stoker/base/sample.h"

namespace stoker::image {

/// The bytes of a JPEG, PNG, WebP, BMP, TIFF, GIF, PNM, AVIF or JPEG 2000 file as the value of an
/// image field. The format is told by content, and only when pixels are needed, so damage is
/// reported then. Unless the flow starts with `Decode`, decoding gives upright RGB, height x width
/// x 3, in the type that the file stores; a file of more bands keeps them all.
std::shared_ptr<const Encoded> from_bytes(Array bytes);
std::shared_ptr<const Encoded> from_bytes(std::string_view bytes);
std::shared_ptr<const Encoded> from_file(const std::filesystem::path& path);

/// An image file as the value of a mask field. It decodes to the numbers that the file stores, in
/// their type: palette indices and grey levels as height x width, and anything else with its
/// channels. In a sample it is turned as the sample's image is, unless it has an orientation of its
/// own or its shape shows that it was drawn on the upright image.
std::shared_ptr<const Encoded> mask_from_bytes(Array bytes);
std::shared_ptr<const Encoded> mask_from_bytes(std::string_view bytes);
std::shared_ptr<const Encoded> mask_from_file(const std::filesystem::path& path);

/// The PNG file of uint8 or uint16 pixels, height x width x 1, 3 or 4 channels.
std::string encode_png(const Array& pixels);

}  // namespace stoker::image
