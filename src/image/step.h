#pragma once

#include <string>
#include <utility>

#include "image/view.h"

namespace stoker::image {

/// One image operation within a fused run. It notes its change in a View and touches no pixels.
class Step {
 public:
  Step(std::string description, bool is_random)
      : description_(std::move(description)), is_random_(is_random) {}
  virtual ~Step() = default;

  /// Each image of a sample gets its own copy of the same generator.
  virtual void apply(View& view, Random random) const = 0;

  /// Whether it moves pixels, so that masks, boxes and points would have to follow.
  virtual bool moves_pixels() const { return true; }

  /// A step that gives something other than an image ends its run, and writes the result itself.
  virtual bool ends_run() const { return false; }
  virtual Array write(View& view, std::string_view field, Context& context) const {
    Array output = context.allocate(field, view.array_type());
    view.write({}, output.data());
    return output;
  }

  const std::string& description() const { return description_; }
  bool is_random() const { return is_random_; }

 private:
  std::string description_;
  bool is_random_;
};

}  // namespace stoker::image
