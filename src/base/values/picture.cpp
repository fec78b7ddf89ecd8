#include "base/values/picture.h"

#include "stoker/base/error.h"

namespace stoker {
namespace {

std::string_view view_of(std::string_view name) { return name.substr(0, name.rfind('.') + 1); }

/// The first image of the mask's own view, as "left.image" is for "left.mask", or else the first.
const Encoded* image_of(const Sample& sample, const Field& mask) {
  const Field* first = nullptr;
  for (const Field& field : sample.fields()) {
    if (field.kind == Kind::image && view_of(field.name) == view_of(mask.name)) {
      return field.encoded();
    }
    if (field.kind == Kind::image && first == nullptr) {
      first = &field;
    }
  }
  return first == nullptr ? nullptr : first->encoded();
}

}  // namespace

Array decoded_mask(const Sample& sample, const Field& mask, bool orient) {
  const auto* picture = dynamic_cast<const Picture*>(mask.encoded());
  return with_place("field '" + mask.name + "'", [&] {
    return picture == nullptr ? mask.encoded()->decode()
                              : picture->decode_as_mask(image_of(sample, mask), orient);
  });
}

void decode_masks(Sample& sample, bool orient) {
  for (Field& field : sample.fields()) {
    if (field.kind == Kind::mask && field.encoded() != nullptr) {
      field.value = decoded_mask(sample, field, orient);
    }
  }
}

}  // namespace stoker
