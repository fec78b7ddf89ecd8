#pragma once

// What targets do with the things that a parser has accepted: all that a flow would.

#include <string_view>

#include "image/codecs/decoder.h"
#include "io/file.h"
#include "stoker/data/source.h"
#include "stoker/formats/open.h"

namespace stoker::fuzz {

/// A copy, at whose very end AddressSanitizer sees an overrun.
Array array_of(std::string_view bytes);

/// Checks that all of an array's memory is there, and holds values of its type.
void read_array(const Array& array);

/// A few bytes can rightly stand for 2^29 pixels, and decoding so many would only cost time.
bool is_small(const image::Header& header);

/// Decodes a small image whole, as a mask and in part.
void read_image(const image::ImageFile& file);

/// Reads the first samples and the last, and asks for all else that a source tells.
void read_source(const Source& source);
void open_and_read(const fs::path& path, const OpenOptions& options = {});

}  // namespace stoker::fuzz
