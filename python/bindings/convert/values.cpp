#include "convert/values.h"

#include <array>
#include <functional>

#include "base/values/field_finder.h"
#include "base/values/objects.h"
#include "base/values/sample_maker.h"
#include "convert/arrays.h"
#include "convert/objects.h"
#include "stoker/base/error.h"

namespace stoker::python {
namespace {

std::string string_of(nb::handle value) {
  return nb::isinstance<nb::bytes>(value) ? std::string(contents_of(value)) : from_str(value);
}

/// A field's name. Batch after batch has the same ones, and a string that is kept knows its hash.
nb::object to_key(const std::string& name) {
  // Guarded by the GIL.
  static std::array<std::pair<std::string, nb::object>, 61> kept;
  auto& [known, key] = kept.at(std::hash<std::string>()(name) % kept.size());
  if (!key.is_valid() || known != name) {
    key = to_str(name);
    known = name;
  }
  return key;
}

/// Scalars of the types that Python's own numbers become turn back into those. Other libraries
/// test for `int`, and would take a NumPy integer for a float.
nb::object array_to_python(const Array& array) {
  if (array.shape().rank() > 0) {
    return to_numpy(array);
  }
  switch (array.dtype()) {
    case DType::int64:
      return nb::cast(array.item<std::int64_t>());
    case DType::float64:
      return nb::cast(array.item<double>());
    case DType::boolean:
      return nb::cast(array.item<bool>());
    case DType::bfloat16:
      return to_numpy(array);
    default:
      return to_numpy(array)[nb::tuple()];
  }
}

nb::object contents_to_python(const Field& field) {
  const auto convert = [&](const std::string& text) -> nb::object {
    return field.kind == Kind::bytes ? nb::object(to_bytes(text)) : nb::object(to_str(text));
  };
  if (const auto* array = std::get_if<Array>(&field.value)) {
    return array_to_python(*array);
  }
  if (const auto* text = std::get_if<std::string>(&field.value)) {
    return convert(*text);
  }
  if (const auto* file = std::get_if<std::shared_ptr<const Encoded>>(&field.value)) {
    return nb::cast(EncodedImage{*file});
  }
  nb::list list;
  if (const auto* arrays = std::get_if<std::vector<Array>>(&field.value)) {
    const bool were_lists =
        field.container == Container::list || field.container == Container::tuple;
    for (const Array& one : *arrays) {
      list.append(were_lists ? to_numpy(one).attr("tolist")() : to_numpy(one));
    }
    return list;
  }
  for (const std::string& text : std::get<std::vector<std::string>>(field.value)) {
    list.append(convert(text));
  }
  return list;
}

nb::object value_to_python(const Field& field) {  // NOLINT(misc-no-recursion)
  if (const ObjectList* objects = ObjectList::in(field)) {
    nb::list list;
    for (const Field& row : objects->rows()) {
      list.append(value_to_python(row));
    }
    return list;
  }
  if (const Object* object = field.object()) {
    return from_object(*object);
  }
  nb::object contents = contents_to_python(field);
  if (field.container == Container::none) {
    return contents;
  }
  if (std::holds_alternative<Array>(field.value)) {
    contents =
        field.container == Container::arrays ? nb::list(contents) : contents.attr("tolist")();
  }
  return field.container == Container::tuple ? nb::tuple(contents) : contents;
}

/// A value that `stoker._base.values` has paired with what it was: its tag.
struct Tagged {
  explicit Tagged(nb::handle entry)
      : value(nb::isinstance<nb::tuple>(entry) ? nb::object(entry[0]) : nb::borrow(entry)),
        tag(nb::isinstance<nb::tuple>(entry) ? from_str(entry[1]) : "") {}

  bool is_object() const { return tag == "object" || tag == "geometry" || tag == "rows"; }

  ObjectPointer object(const std::string& name) const {  // NOLINT(misc-no-recursion)
    if (tag != "rows") {
      return to_object(value, tag == "geometry");
    }
    std::vector<Field> rows;
    for (const nb::handle row : value) {
      rows.emplace_back(name, Tagged(row).object(name));
    }
    return std::make_shared<ObjectList>(std::move(rows));
  }

  Container container() const {
    if (tag == "list" || tag == "tuple") {
      return tag == "list" ? Container::list : Container::tuple;
    }
    return tag == "arrays" ? Container::arrays : Container::none;
  }

  nb::object value;
  std::string tag;
};

/// Of a list that is not empty.
Field::Value list_value(nb::handle list) {
  std::vector<std::string> strings;
  std::vector<Array> arrays;
  Context context;
  for (const nb::handle entry : list) {
    if (nb::isinstance<nb::str>(entry) || nb::isinstance<nb::bytes>(entry)) {
      strings.push_back(string_of(entry));
    } else {
      arrays.push_back(copy_of(entry, context, {}, Layout::row_major));
    }
  }
  return arrays.empty() ? Field::Value(std::move(strings)) : Field::Value(std::move(arrays));
}

/// The value, unless it is a NumPy array.
std::optional<Field::Value> simple_value(nb::handle value) {
  if (nb::isinstance<nb::bool_>(value)) {
    return Array::scalar(nb::cast<bool>(value));
  }
  if (nb::isinstance<nb::int_>(value)) {
    std::int64_t number = 0;
    if (!nb::try_cast(value, number)) {
      throw DataError(from_str(nb::repr(value)), " does not fit in int64");
    }
    return Array::scalar(number);
  }
  if (nb::isinstance<nb::float_>(value)) {
    return Array::scalar(nb::cast<double>(value));
  }
  if (nb::isinstance<nb::str>(value) || nb::isinstance<nb::bytes>(value)) {
    return string_of(value);
  }
  if (nb::isinstance<nb::list>(value)) {
    return list_value(value);
  }
  if (nb::isinstance<EncodedImage>(value)) {
    return nb::cast<const EncodedImage&>(value).file;
  }
  return std::nullopt;
}

/// Strings say by their own type whether they are text or bytes.
std::optional<Kind> inherited_kind(nb::handle object, const Field::Value& value,
                                   const Field* earlier) {
  if (std::holds_alternative<ObjectPointer>(value)) {
    return Kind::object;
  }
  const bool is_list = nb::isinstance<nb::list>(object) && nb::len(object) > 0;
  if (nb::isinstance<nb::bytes>(is_list ? nb::object(object[0]) : nb::borrow(object))) {
    return Kind::bytes;
  }
  const bool inherits =
      earlier != nullptr && earlier->kind != Kind::bytes && Field::suits(value, earlier->kind);
  return inherits ? std::optional(earlier->kind) : std::nullopt;
}

template <typename ConvertArray>
Sample convert_fields(nb::handle flattened, const Sample& earlier, const ConvertArray& convert) {
  const auto fields = nb::cast<nb::dict>(flattened[0]);
  const auto kinds = nb::cast<nb::dict>(flattened[1]);
  FieldFinder finder(earlier);
  Sample sample;
  sample.fields().reserve(fields.size());
  for (const auto& entry : fields) {
    const std::string name = from_str(entry.first);
    const Field* before = finder.find(name);
    const Tagged given(entry.second);
    Field::Value value = with_place("field '" + name + "'", [&]() -> Field::Value {
      if (given.is_object()) {
        return given.object(name);
      }
      std::optional<Field::Value> simple = simple_value(given.value);
      return simple ? std::move(*simple) : convert(given.value, name, before);
    });
    const std::optional<Kind> kind = !kinds.empty() && kinds.contains(entry.first)
                                         ? kind_named(from_str(kinds[entry.first]))
                                         : inherited_kind(given.value, value, before);
    Field& field = sample.fields().emplace_back(name, std::move(value), kind);
    field.container = field.kind == Kind::image ? Container::none : given.container();
  }
  return sample;
}

}  // namespace

nb::str to_str(std::string_view text) {
  PyObject* result = PyUnicode_DecodeUTF8(text.data(), std::ssize(text), "surrogateescape");
  if (result == nullptr) {
    throw nb::python_error();
  }
  return nb::steal<nb::str>(result);
}

std::string from_str(nb::handle text) {
  const nb::object bytes =
      nb::steal(PyUnicode_AsEncodedString(text.ptr(), "utf-8", "surrogateescape"));
  if (!bytes.is_valid()) {
    throw nb::python_error();
  }
  return std::string(contents_of(bytes));
}

std::string_view contents_of(nb::handle bytes) {
  const auto typed = nb::borrow<nb::bytes>(bytes);
  return {typed.c_str(), typed.size()};
}

nb::bytes to_bytes(std::string_view bytes) { return nb::bytes(bytes.data(), bytes.size()); }

StrList to_strs(const std::vector<std::string>& texts) {
  nb::list list;
  for (const std::string& text : texts) {
    list.append(to_str(text));
  }
  return nb::borrow<StrList>(list);
}

std::vector<std::string> from_strs(nb::handle texts) {
  std::vector<std::string> strings;
  for (const nb::handle text : texts) {
    strings.push_back(from_str(text));
  }
  return strings;
}

nb::object to_python(const Sample& sample) {
  if (const Object* whole = ReadyBatch::in(sample)) {
    return from_object(*whole);
  }
  nb::dict fields;
  for (const Field& field : sample.fields()) {
    fields[to_key(field.name)] = value_to_python(field);
  }
  return fields;
}

nb::object to_tensors(Sample sample, nb::handle from_dlpack, nb::handle convert_rest) {
  if (ReadyBatch::in(sample) != nullptr) {
    return call(convert_rest, to_python(sample));
  }
  nb::dict fields;
  bool has_rest = false;
  for (Field& field : sample.fields()) {
    auto* array = std::get_if<Array>(&field.value);
    const bool is_plain = array != nullptr && array->shape().rank() > 0 &&
                          array->type().byte_size() > 0 && field.container == Container::none;
    fields[to_key(field.name)] =
        is_plain ? call(from_dlpack, to_dlpack(std::move(*array))) : value_to_python(field);
    has_rest |= !is_plain;
  }
  sample.fields().clear();
  recycle(std::move(sample));
  return has_rest ? call(convert_rest, fields) : std::move(fields);
}

Sample to_sample(nb::handle flattened, Context& context, const Sample& earlier) {
  return convert_fields(
      flattened, earlier, [&](nb::handle array, const std::string& name, const Field* before) {
        const Array* old = before == nullptr ? nullptr : std::get_if<Array>(&before->value);
        return copy_of(array, context, name, old == nullptr ? Layout() : old->type().layout);
      });
}

Batch to_columns(nb::handle flattened) {
  return convert_fields(flattened, {},
                        [](nb::handle array, const std::string& /*name*/, const Field* /*before*/) {
                          return view_of(array);
                        });
}

ArrayDict to_python(const NamedArrays& arrays) {
  nb::dict result;
  for (const auto& [name, array] : arrays) {
    result[to_str(name)] = to_numpy(array);
  }
  return nb::borrow<ArrayDict>(result);
}

NamedArrays to_named_arrays(nb::handle arrays) {
  NamedArrays result;
  for (const auto& [name, array] : nb::cast<nb::dict>(arrays)) {
    result[from_str(name)] = view_of(array);
  }
  return result;
}

}  // namespace stoker::python
