#include "convert/objects.h"

#include "base/values/objects.h"
#include "base/values/sample_hash.h"
#include "convert/errors.h"
#include "convert/values.h"

namespace stoker::python {
namespace {

// Nothing tells an object's size without going through it. This keeps few of them waiting.
constexpr std::int64_t supposed_bytes = std::int64_t{256} << 10;

class PythonObject final : public ReadableObject {
 public:
  PythonObject(nb::handle value, bool holds_geometry)
      : value_(share(nb::borrow(value))),
        type_name_(from_str(value.type().attr("__name__"))),
        holds_geometry_(holds_geometry) {}

  nb::object value() const { return shared_object(value_); }

  std::string type_name() const override { return type_name_; }
  std::int64_t byte_size() const override { return supposed_bytes; }
  bool holds_geometry() const override { return holds_geometry_; }

  ObjectPointer frozen() const override {
    return in_function([&] {
      const auto bytes = nb::cast<nb::bytes>(call(helper("dump_object"), value()));
      return std::make_shared<SerializedObject>(type_name_, holds_geometry_,
                                                std::string(contents_of(bytes)));
    });
  }

  std::optional<std::string> contents() const override {
    return in_function([&]() -> std::optional<std::string> {
      const nb::object text = call(helper("contents_of"), value());
      return text.is_none() ? std::nullopt : std::optional(from_str(text));
    });
  }

 private:
  std::shared_ptr<void> value_;
  std::string type_name_;
  bool holds_geometry_;
};

}  // namespace

ObjectPointer to_object(nb::handle value, bool holds_geometry) {
  return std::make_shared<PythonObject>(value, holds_geometry);
}

nb::object from_object(const Object& object) {
  if (const auto* live = dynamic_cast<const PythonObject*>(&object)) {
    return live->value();
  }
  return call(helper("load_object"),
              to_bytes(dynamic_cast<const SerializedObject&>(object).bytes()));
}

std::string fingerprint_of(const Object& object) {
  return in_function([&] { return from_str(call(helper("fingerprint_of"), from_object(object))); });
}

}  // namespace stoker::python
