#pragma once

#include <functional>
#include <string>

#include "image/fusion/view.h"

namespace stoker::image {

/// If a step moves pixels, masks, boxes and points have to follow.
enum class Effect : std::uint8_t { moves_pixels, changes_levels };

/// One image operation within a fused run. It makes its change through a View.
struct Step {
  bool moves_pixels() const { return effect == Effect::moves_pixels; }
  bool ends_run() const { return write != nullptr; }

  std::string description;
  bool is_random = false;
  /// Each image of a sample gets its own copy of the same generator.
  std::function<void(View&, Random&)> apply;
  Effect effect = Effect::moves_pixels;
  /// Whether it asks for the pixels as they are stored, whatever the file's orientation.
  bool ignores_orientation = false;
  /// A step that gives something other than an image ends its run, and writes the result itself.
  std::function<Array(View&, std::string_view field, Context&)> write = {};
};

}  // namespace stoker::image
