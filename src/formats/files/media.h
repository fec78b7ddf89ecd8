#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "formats/files/survey.h"

namespace stoker {

/// What a file that is one sample holds.
enum class Medium : std::uint8_t { image, audio, array };

/// "images", "audio files" or ".npy files".
std::string_view plural_of(Medium medium);

/// The field that such a file is read into: "image", "audio" or "data".
std::string field_of(Medium medium);

/// What a name's extension promises, in any case. That includes formats that cannot be decoded, so
/// that such files are reported and not passed over.
std::optional<Medium> medium_by_name(std::string_view name);

/// What a file's first bytes show.
std::optional<Medium> medium_by_content(const fs::path& path);

/// By the name if that tells, which saves opening the file.
std::optional<Medium> medium_of(const fs::path& path);

/// A whole file, unless it is too large for one value of a sample.
Array read_sample_file(const fs::path& path);

}  // namespace stoker
