#pragma once

#include <vector>

#include "image/fusion/move.h"
#include "stoker/base/sample.h"

/// Masks, boxes and points, which follow their image wherever it moves.
namespace stoker::image {

inline bool follows_image(const Field& field) {
  return field.kind == Kind::mask || field.kind == Kind::boxes || field.kind == Kind::points;
}

/// Whether a field has one row for each box of the field `boxes`, and loses it with the box.
bool belongs_to_boxes(const Field& field, const Field& boxes);

/// Whether a mask is count x height x width, and not height x width with perhaps channels. Throws
/// DataError if it is neither, for an image of this size.
bool is_mask_stack(const Sample& sample, const Field& mask, Size size);

/// Makes the moves of an image of size `start`, one at a time, so that the result does not depend
/// on how they are grouped. Boxes and points become float32.
void move_followers(Sample& sample, Size start, const std::vector<Move>& moves);

/// Makes masks of whole numbers int64.
void widen_masks(Sample& sample);

}  // namespace stoker::image
