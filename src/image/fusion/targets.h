#pragma once

#include "stoker/base/sample.h"
#include "stoker/image/operation.h"

/// Finds the masks, boxes and points that came without their kind, and refuses to leave behind what
/// might be one.
namespace stoker::image {

/// False for a sample of just an image and a class, which needs nothing else in this file.
bool may_have_targets(const Sample& sample);

/// Makes uint8 images of channels x height x width, as torchvision has them, height x width x
/// channels.
void interleave_images(Sample& sample);

/// Gives a field the kind on which its name and its shape agree. Numbers play no part, so all
/// samples of a data set get the same kinds.
void recognize_targets(Sample& sample);

/// Throws UsageError for a field that may be in pixels, and would not move with an image of `size`.
void refuse_unmoved_targets(const Sample& sample, Size size);

/// Whether a file's compression may have changed its numbers.
bool is_lossy(std::span<const std::uint8_t> file);

}  // namespace stoker::image
