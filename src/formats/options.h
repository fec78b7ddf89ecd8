#pragma once

#include <initializer_list>
#include <map>
#include <string>
#include <string_view>

#include "stoker/formats/open.h"

namespace stoker {

/// The formats as Python and the command line spell them.
const std::map<std::string, Format>& formats_by_name();

/// Throws UsageError if an option is set that is not among `used`, since the user expects an
/// effect that it would not have. `source` reads as in "a pack".
void refuse_other_options(const OpenOptions& options, std::string_view source,
                          std::initializer_list<std::string_view> used = {});

/// The name that the options give to a source's only value, or else `usual`.
std::string only_field_name(const OpenOptions& options, std::string_view usual);

}  // namespace stoker
