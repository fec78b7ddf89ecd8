#pragma once

#include <vector>

#include "stoker/base/sample.h"

/// The fields that have a row for each box, and lose it with the box.
namespace stoker::image {

/// Whether `field` is one of those, for the field `boxes` of the same sample.
bool belongs_to_boxes(const Sample& sample, const Field& field, const Field& boxes);

/// Throws DataError if a field that has to have a row for each box does not.
void check_box_rows(const Sample& sample, const Field& boxes);

/// Throws UsageError for a field that has as many rows as there are boxes, perhaps by chance.
void refuse_unclear_rows(const Sample& sample, const Field& boxes);

/// Drops the boxes that are not `kept`, with their rows. Throws as `refuse_unclear_rows` does.
void drop_lost_boxes(Sample& sample, Field& boxes, const std::vector<bool>& kept);

}  // namespace stoker::image
