#pragma once

#include "base/encoding/sealed_json.h"
#include "io/file.h"

namespace stoker {

/// Reads a sealed file and passes its object to `convert`. Errors name the file.
template <typename Convert>
auto read_sealed(const std::filesystem::path& path, const JsonFormat& format,
                 const Convert& convert) {
  return with_place(path.string(), [&] {
    const std::string text = read_text(path);
    check_seal(text, format);
    return read_json(text, convert);
  });
}

}  // namespace stoker
