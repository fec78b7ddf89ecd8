#include "stoker/base/sample.h"

#include <algorithm>
#include <array>

#include "base/encoding/text.h"
#include "base/lists.h"
#include "base/values/picture.h"
#include "base/values/sample_maker.h"
#include "stoker/base/error.h"

namespace stoker {
namespace {

constexpr std::array<std::string_view, 8> kind_names = {"array",  "image", "mask",  "boxes",
                                                        "points", "text",  "bytes", "object"};

bool holds_strings(const Field::Value& value) {
  return std::holds_alternative<std::string>(value) ||
         std::holds_alternative<std::vector<std::string>>(value);
}

Kind implied_kind(std::string_view name, const Field::Value& value) {
  if (std::holds_alternative<ObjectPointer>(value)) {
    return Kind::object;
  }
  // The plurals are those in the targets of torchvision's detection models.
  constexpr std::array<std::pair<std::string_view, Kind>, 6> implied = {
      {{"image", Kind::image},
       {"mask", Kind::mask},
       {"masks", Kind::mask},
       {"boxes", Kind::boxes},
       {"points", Kind::points},
       {"keypoints", Kind::points}}};
  const std::string_view last_part = name.substr(name.rfind('.') + 1);
  for (const auto& [usual_name, kind] : implied) {
    if (name == usual_name || (last_part == usual_name && Field::suits(value, kind))) {
      return kind;
    }
  }
  if (const auto* encoded = std::get_if<std::shared_ptr<const Encoded>>(&value)) {
    const auto* picture = dynamic_cast<const Picture*>(encoded->get());
    return picture == nullptr ? Kind::image : picture->kind();
  }
  return holds_strings(value) ? Kind::text : Kind::array;
}

std::string_view describe(const Field::Value& value) {
  constexpr std::array<std::string_view, 6> descriptions = {"an array",         "an encoded image",
                                                            "a string",         "a list of strings",
                                                            "a list of arrays", "an object"};
  return descriptions[value.index()];
}

template <typename T>
const T& value_as(const Field& field, std::string_view wanted) {
  const T* value = std::get_if<T>(&field.value);
  if (value == nullptr) {
    throw UsageError("field '", field.name, "' holds ", describe(field.value), ", not ", wanted);
  }
  return *value;
}

Field::Value with_own_arrays(Field::Value value) {
  if (auto* array = std::get_if<Array>(&value)) {
    *array = array->copy();
  } else if (auto* list = std::get_if<std::vector<Array>>(&value)) {
    std::ranges::transform(*list, list->begin(), &Array::copy);
  }
  return value;
}

}  // namespace

std::string_view name_of(Kind kind) { return kind_names.at(static_cast<std::size_t>(kind)); }

std::optional<Kind> kind_named(std::string_view name) {
  const auto* found = std::ranges::find(kind_names, name);
  if (found == kind_names.end()) {
    return std::nullopt;
  }
  return static_cast<Kind>(found - kind_names.begin());
}

Field::Field(std::string field_name, Value field_value, std::optional<Kind> declared)
    : name(std::move(field_name)),
      value(std::move(field_value)),
      kind(declared ? *declared : implied_kind(name, value)) {
  if (!suits(value, kind)) {
    throw UsageError("field '", name, "' is of kind ", name_of(kind), " and cannot hold ",
                     describe(value));
  }
}

bool Field::suits(const Value& value, Kind kind) {
  if (std::holds_alternative<ObjectPointer>(value) || kind == Kind::object) {
    return std::holds_alternative<ObjectPointer>(value) && kind == Kind::object;
  }
  if (std::holds_alternative<std::shared_ptr<const Encoded>>(value)) {
    return kind == Kind::image || kind == Kind::mask;
  }
  return holds_strings(value) == (kind == Kind::text || kind == Kind::bytes);
}

const Encoded* Field::encoded() const {
  const auto* pointer = std::get_if<std::shared_ptr<const Encoded>>(&value);
  return pointer == nullptr ? nullptr : pointer->get();
}

const Object* Field::object() const {
  const auto* pointer = std::get_if<ObjectPointer>(&value);
  return pointer == nullptr ? nullptr : pointer->get();
}

Sample::Sample(std::initializer_list<Field> fields) {
  fields_.reserve(fields.size());
  for (const Field& field : fields) {
    set(field);
  }
}

void Sample::set(Field field) {
  const auto found = std::ranges::find(fields_, field.name, &Field::name);
  if (found == fields_.end()) {
    fields_.push_back(std::move(field));
  } else {
    *found = std::move(field);
  }
}

void Sample::set(std::string_view name, Field::Value value) {
  const Field* existing = find(name);
  const bool keeps_kind = existing != nullptr && Field::suits(value, existing->kind);
  set(Field(std::string(name), std::move(value),
            keeps_kind ? std::optional(existing->kind) : std::nullopt));
}

void Sample::erase(std::string_view name) {
  std::erase_if(fields_, [&](const Field& field) { return field.name == name; });
}

const Field* Sample::find(std::string_view name) const {
  const auto found = std::ranges::find(fields_, name, &Field::name);
  return found == fields_.end() ? nullptr : &*found;
}

const Field& Sample::field(std::string_view name) const {
  const Field* found = find(name);
  if (found == nullptr) {
    throw UsageError("there is no field '", name, "'; the fields are ", quoted_list(names()));
  }
  return *found;
}

const Array& Sample::operator[](std::string_view name) const {
  return value_as<Array>(field(name), "an array");
}

const std::string& Sample::text(std::string_view name) const {
  return value_as<std::string>(field(name), "a string");
}

const std::vector<std::string>& Sample::texts(std::string_view name) const {
  return value_as<std::vector<std::string>>(field(name), "a list of strings");
}

const std::vector<Array>& Sample::arrays(std::string_view name) const {
  return value_as<std::vector<Array>>(field(name), "a list of arrays");
}

Sample Sample::copy() const {
  SampleMaker maker;
  for (const Field& field : fields_) {
    maker.add(field.name, with_own_arrays(field.value), field.kind, field.container);
  }
  maker.set_origin(origin_);
  Sample result = maker.finish();
  result.count_ = count_;
  return result;
}

std::vector<std::string> Sample::names() const { return list_of(fields_, &Field::name); }

void Sample::decode() {
  refuse_lossy_masks(*this);
  decode_masks(*this);
  for (Field& field : fields_) {
    if (const Encoded* encoded = field.encoded()) {
      field.value = encoded->decode();
    }
  }
}

}  // namespace stoker
