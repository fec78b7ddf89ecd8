#pragma once

#include <vector>

#include "image/fusion/move.h"
#include "stoker/base/sample.h"

/// Masks, boxes and points, which follow their image wherever it moves.
namespace stoker::image {

inline bool follows_image(const Field& field) {
  return field.kind == Kind::mask || field.kind == Kind::boxes || field.kind == Kind::points;
}

/// "keypoints.mirror" holds, for each of an object's "keypoints", the number of the one that takes
/// its place in a mirror image: a left eye's is the right eye's. It is one list for all objects, or
/// a row for each.
inline constexpr std::string_view mirror_suffix = ".mirror";

/// The points for which `field` is that, or null.
const Field* points_mirrored_by(const Sample& sample, const Field& field);

/// Whether a mask is count x height x width, and not height x width with perhaps channels. Throws
/// DataError if it is neither, for an image of this size.
bool is_mask_stack(const Sample& sample, const Field& mask, Size size);

/// Makes the moves of an image of size `start`, one at a time, so that the result does not depend
/// on how they are grouped. Boxes and points become float32, and so do areas of integers.
void move_followers(Sample& sample, Size start, const std::vector<Move>& moves);

/// Makes masks of whole numbers int64.
void widen_masks(Sample& sample);

}  // namespace stoker::image
