#pragma once

#include <string>
#include <vector>

#include "base/encoding/text.h"
#include "base/lists.h"
#include "formats/registry.h"

namespace stoker {

/// The fields that the option 'fields' picks among the `usual` and the `other` ones, or else the
/// usual ones.
inline std::vector<std::string> picked_fields(const Candidate& source,
                                              const std::vector<std::string>& usual,
                                              const std::vector<std::string>& other) {
  std::vector<std::string> offered = usual;
  append_all(offered, other);
  for (const std::string& name : source.options.fields) {
    if (!contains(offered, name)) {
      throw UsageError(source.path.string(), ": there is no field '", name, "', only ",
                       quoted_list(offered));
    }
  }
  return source.options.fields.empty() ? usual : source.options.fields;
}

}  // namespace stoker
