#pragma once

#include <string>
#include <utility>

#include "image/fusion/view.h"

namespace stoker::image {

/// One image operation within a fused run. It makes its change through a View.
class Step {
 public:
  Step(std::string description, bool is_random)
      : description_(std::move(description)), is_random_(is_random) {}
  virtual ~Step() = default;

  /// Each image of a sample gets its own copy of the same generator.
  virtual void apply(View& view, Random random) const = 0;

  /// Whether it moves pixels, so that masks, boxes and points would have to follow.
  virtual bool moves_pixels() const { return true; }

  /// Whether it asks for the pixels as they are stored, whatever the file's orientation.
  virtual bool ignores_orientation() const { return false; }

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

enum class Effect : std::uint8_t { moves_pixels, changes_levels };

/// A step that calls `change(view, random)`.
template <typename Change>
std::shared_ptr<const Step> make_step(std::string description, bool is_random, Change change,
                                      Effect effect = Effect::moves_pixels) {
  class ChangeStep final : public Step {
   public:
    ChangeStep(std::string text, bool random, Change function, Effect its_effect)
        : Step(std::move(text), random), change_(std::move(function)), effect_(its_effect) {}
    void apply(View& view, Random random) const override { change_(view, random); }
    bool moves_pixels() const override { return effect_ == Effect::moves_pixels; }

   private:
    Change change_;
    Effect effect_;
  };
  return std::make_shared<ChangeStep>(std::move(description), is_random, std::move(change), effect);
}

}  // namespace stoker::image
