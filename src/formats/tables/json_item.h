#pragma once

#include <string>
#include <string_view>

#include "formats/records/item.h"

namespace stoker {

/// JSON as Python writes it, so NaN is null. Keys keep their order, and a whole number beyond int64
/// becomes text. Bad syntax is a DataError.
Item parse_json_item(std::string_view text);

/// The same as JSON text again.
std::string json_text_of(const Item& item);

}  // namespace stoker
