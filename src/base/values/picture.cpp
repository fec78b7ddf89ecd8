#include "base/values/picture.h"

#include <algorithm>
#include <set>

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

std::string_view lossy_format_of(const Field& field) {
  const auto* picture =
      field.kind == Kind::mask ? dynamic_cast<const Picture*>(field.encoded()) : nullptr;
  return picture == nullptr ? std::string_view() : picture->lossy_format();
}

[[noreturn]] void throw_lossy_mask(const std::string& name, std::string_view format) {
  throw DataError("the mask '", name, "' is a lossy ", format, " file, whose levels are not class ",
                  "numbers; threshold it in the flow's first function, or rename it to '", name,
                  ".image' to treat it as an image");
}

void recognize_label_maps(Sample& sample) {
  if (std::ranges::count(sample.fields(), Kind::image, &Field::kind) < 2) {
    return;
  }
  for (Field& field : sample.fields()) {
    const auto* picture = dynamic_cast<const Picture*>(field.encoded());
    if (field.kind == Kind::image && picture != nullptr && picture->is_label_map(field.name)) {
      field.kind = Kind::mask;
    }
  }
}

}  // namespace

bool has_lossy_mask(const Sample& sample) {
  return std::ranges::any_of(sample.fields(),
                             [](const Field& field) { return !lossy_format_of(field).empty(); });
}

void refuse_lossy_masks(const Sample& sample) {
  for (const Field& field : sample.fields()) {
    if (const std::string_view format = lossy_format_of(field); !format.empty()) {
      throw_lossy_mask(field.name, format);
    }
  }
}

void call_on_decoded(Sample& sample, const std::function<void()>& function) {
  struct Levels {
    std::string name;
    std::string_view format;
    Array array;
  };
  std::vector<Levels> lossy;
  for (Field& field : sample.fields()) {
    if (const std::string_view format = lossy_format_of(field); !format.empty()) {
      lossy.push_back({field.name, format, decoded_mask(sample, field)});
      field.value = lossy.back().array.copy();
    }
  }
  sample.decode();
  function();
  for (const auto& [name, format, levels] : lossy) {
    const Field* field = sample.find(name);
    // A threshold leaves a mask of two levels as it was.
    if (field != nullptr && field->kind == Kind::mask && field->value == Field::Value(levels) &&
        std::set(levels.bytes().begin(), levels.bytes().end()).size() > 2) {
      throw_lossy_mask(name, format);
    }
  }
}

std::span<const std::uint8_t> held_by(const Encoded& value) {
  const auto* picture = dynamic_cast<const Picture*>(&value);
  return picture == nullptr ? value.bytes() : picture->held();
}

Array decoded_mask(const Sample& sample, const Field& mask, bool orient) {
  const auto* picture = dynamic_cast<const Picture*>(mask.encoded());
  return with_place("field '" + mask.name + "'", [&] {
    return picture == nullptr ? mask.encoded()->decode()
                              : picture->decode_as_mask(image_of(sample, mask), orient);
  });
}

void decode_masks(Sample& sample, bool orient) {
  recognize_label_maps(sample);
  for (Field& field : sample.fields()) {
    if (field.kind == Kind::mask && field.encoded() != nullptr) {
      field.value = decoded_mask(sample, field, orient);
    }
  }
}

}  // namespace stoker
