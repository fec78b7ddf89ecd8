#include <algorithm>

#include "base/text.h"
#include "image/step.h"
#include "stoker/base/error.h"

namespace stoker::image {
namespace {

using Steps = std::vector<std::shared_ptr<const Step>>;

bool is_image(const Field& field) { return field.kind == Kind::image; }

/// Refuses what would otherwise come out silently wrong.
void check_fields(const Sample& sample, const Steps& steps) {
  if (std::ranges::none_of(sample.fields(), is_image)) {
    throw UsageError(steps.front()->description(), " found no image among the fields ",
                     quoted_list(sample.names()),
                     "; name a field 'image', or declare it to be of kind image");
  }
  const auto mover = std::ranges::find_if(steps, &Step::moves_pixels);
  for (const Field& field : sample.fields()) {
    if (mover != steps.end() &&
        (field.kind == Kind::mask || field.kind == Kind::boxes || field.kind == Kind::points)) {
      throw UsageError((*mover)->description(), " cannot move the ", name_of(field.kind),
                       " in field '", field.name, "' along with its image");
    }
  }
}

}  // namespace

void ImageOperation::apply(Sample& sample, Context& context) const {
  check_fields(sample, steps_);
  thread_local std::vector<Random> generators;
  generators.clear();
  for (const auto& step : steps_) {
    generators.push_back(step->is_random() ? context.next_random() : Random({}));
  }
  // The same draw moves two images alike only if they have the same size when it is made.
  thread_local std::vector<Size> sizes;
  sizes.clear();
  for (Field& field : sample.fields()) {
    if (!is_image(field)) {
      continue;
    }
    View view(field);
    for (std::size_t index = 0; index < steps_.size(); ++index) {
      const Size size = view.size();
      if (sizes.size() == index) {
        sizes.push_back(size);
      } else if (steps_[index]->is_random() && size != sizes[index]) {
        throw DataError(steps_[index]->description(), " moves a sample's images together, but '",
                        field.name, "' is ", size.height, " x ", size.width, " and the first is ",
                        sizes[index].height, " x ", sizes[index].width);
      }
      steps_[index]->apply(view, generators[index]);
    }
    field.value = steps_.back()->write(view, field.name, context);
  }
}

std::string ImageOperation::describe() const {
  std::vector<std::string> descriptions;
  descriptions.reserve(steps_.size());
  for (const auto& step : steps_) {
    descriptions.push_back(step->description());
  }
  return join(descriptions, " + ");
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
  fused->steps_.insert(fused->steps_.end(), following->steps_.begin(), following->steps_.end());
  return fused;
}

}  // namespace stoker::image
