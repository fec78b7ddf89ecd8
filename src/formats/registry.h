#pragma once

// What `open` and the built-in formats share.

#include <string_view>

#include "formats/files/listing.h"
#include "io/file.h"
#include "stoker/data/source.h"
#include "stoker/formats/registry.h"

namespace stoker {

/// The general ones in the order in which they are asked.
std::vector<FormatReader> built_in_formats();

/// The format that the options name, or else the one that fits. Throws if there is none or
/// more than one, or if it has no use for one of the options.
FormatReader choose_format(const Candidate& candidate);

/// Throws DataError, with the likely cause.
[[noreturn]] void throw_unknown_content(const Candidate& candidate);

/// For an option that only some of a format's data sets use. `source` reads as in "a pack".
void refuse_option(std::string_view name, bool is_set, std::string_view source);
/// The same for every option that is not among those `used`.
void refuse_other_options(const OpenOptions& options, const std::vector<std::string>& used,
                          std::string_view source);

/// The name that the options give to a source's only value, or else `usual`.
std::string only_field_name(const OpenOptions& options, std::string_view usual);

inline const Listing& listing_of(const Candidate& folder) {
  return folder.once([&] { return list_entries(folder.path); });
}

template <typename Made, typename... Arguments>
DataFlow flow_over(Arguments&&... arguments) {
  return DataFlow(std::make_shared<Made>(std::forward<Arguments>(arguments)...));
}

}  // namespace stoker
