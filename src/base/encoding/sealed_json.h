#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/encoding/json.h"

namespace stoker {

/// Names a kind of JSON file, and the newest version of it that this code knows.
struct JsonFormat {
  std::string_view name;
  int version;
};

/// Thrown for a file that is whole but was written by a later Stoker.
class NewerFormatError : public DataError {
 public:
  using DataError::DataError;
};

/// Throws NewerFormatError if `version` is above the `newest` that this code knows.
void check_version(std::int64_t version, int newest);

/// The text of an object with "format", "version" and "checksum" added. The checksum covers the
/// text itself, with zeros in place of its own digits. No later version may change that, since it
/// is how this one tells a newer file from a damaged one.
std::string seal(Json object, const JsonFormat& format);

/// Throws DataError unless `text` is what `seal` made for this format or an older version of it.
void check_seal(std::string text, const JsonFormat& format);

}  // namespace stoker
