#include <algorithm>

#include "base/encoding/text.h"
#include "base/lists.h"
#include "base/values/picture.h"
#include "image/fusion/followers.h"
#include "image/fusion/step.h"
#include "image/fusion/targets.h"
#include "stoker/base/error.h"

namespace stoker::image {
namespace {

using StepList = std::vector<std::shared_ptr<const Step>>;

bool is_image(const Field& field) { return field.kind == Kind::image; }

void check_fields(const Sample& sample, const StepList& steps) {
  if (std::ranges::none_of(sample.fields(), is_image)) {
    throw UsageError(steps.front()->description, " found no image among the fields ",
                     quoted_list(sample.names()),
                     "; name a field 'image', or declare it to be of kind image");
  }
}

Array write_image(View& view, std::string_view field, Context& context) {
  Array output = context.allocate(field, view.array_type());
  view.write({}, output.data());
  return output;
}

/// The same draw moves two images alike only if they have the same size when it is made. `sizes`
/// gets the first image's size before each step.
void apply_steps(const StepList& steps, const std::vector<Random>& generators, View& view,
                 const std::string& name, std::vector<Size>& sizes) {
  for (std::size_t index = 0; index < steps.size(); ++index) {
    const Step& step = *steps[index];
    const Size size = view.size();
    if (sizes.size() == index) {
      sizes.push_back(size);
    } else if (step.is_random && step.moves_pixels() && size != sizes[index]) {
      throw DataError(step.description, " moves a sample's images together, but '", name, "' is ",
                      size.height, " x ", size.width, " and the first is ", sizes[index].height,
                      " x ", sizes[index].width);
    }
    Random random = generators[index];
    if (view.is_deep()) {  // The step that refuses such an image has to be named.
      with_place(step.description, [&] { step.apply(view, random); });
    } else {
      step.apply(view, random);
    }
  }
}

/// Gives them their kinds, and decodes masks. Returns whether any have to follow the image.
bool prepare_targets(Sample& sample, const StepList& steps) {
  interleave_images(sample);
  recognize_targets(sample);
  if (std::ranges::none_of(sample.fields(), follows_image)) {
    return false;
  }
  refuse_lossy_masks(sample);
  decode_masks(sample, std::ranges::none_of(steps, &Step::ignores_orientation));
  return true;
}

/// `sizes` has the image's size before each step.
void move_targets(Sample& sample, const StepList& steps, const std::vector<Size>& sizes,
                  const std::vector<Move>& moves) {
  const auto first = std::ranges::find_if(steps, &Step::moves_pixels);
  if (first == steps.end()) {
    return;
  }
  const Size start = sizes[first - steps.begin()];
  refuse_unmoved_targets(sample, start);
  if (std::ranges::any_of(sample.fields(), follows_image)) {
    move_followers(sample, start, moves);
  }
}

}  // namespace

ImageOperation::ImageOperation(Step step) : steps_{std::make_shared<Step>(std::move(step))} {}

void ImageOperation::apply(Sample& sample, Context& context) const {
  check_fields(sample, steps_);
  thread_local std::vector<Random> generators;
  generators.clear();
  for (const auto& step : steps_) {
    generators.push_back(step->is_random ? context.next_random() : Random({}));
  }
  const bool has_targets = may_have_targets(sample);
  const bool has_followers = has_targets && prepare_targets(sample, steps_);
  const Step& last = *steps_.back();
  std::vector<Move> moves;
  thread_local std::vector<Size> sizes;
  sizes.clear();
  for (Field& field : sample.fields()) {
    if (is_image(field)) {
      View view(field);
      view.log_moves(has_followers && sizes.empty() ? &moves : nullptr);
      apply_steps(steps_, generators, view, field.name, sizes);
      field.value = last.ends_run() ? last.write(view, field.name, context)
                                    : write_image(view, field.name, context);
    }
  }
  if (has_targets) {
    move_targets(sample, steps_, sizes, moves);
  }
  if (has_followers && last.ends_run()) {
    widen_masks(sample);
  }
}

std::string ImageOperation::describe() const {
  return join(list_of(steps_, &Step::description), " + ");
}

int ImageOperation::random_stages() const {
  return static_cast<int>(std::ranges::count_if(steps_, &Step::is_random));
}

OperationPointer ImageOperation::fuse(const Operation& next) const {
  const auto* following = dynamic_cast<const ImageOperation*>(&next);
  if (following == nullptr) {
    return nullptr;
  }
  if (steps_.back()->ends_run()) {
    throw UsageError(following->describe(), " must come before ToTensor");
  }
  auto fused = std::make_shared<ImageOperation>(*this);
  append_all(fused->steps_, following->steps_);
  return fused;
}

}  // namespace stoker::image
