#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "formats/records/item.h"
#include "formats/records/records.h"

namespace stoker {

using ParseRecord = std::function<Item(const Records& records, std::int64_t index)>;

/// A source of records that are lists or maps of plain data. Throws DataError if there are none.
///
/// A map's keys name its fields. A list's components are named by `fields`, or else by what the
/// first records hold: the first image is "image", a whole number is "label" if there is only one,
/// and any other is "field_" and its position.
std::shared_ptr<const Source> read_items(Records records, const ParseRecord& parse,
                                         const std::vector<std::string>& fields);

}  // namespace stoker
