#include "convert/errors.h"
#include "formats/records/item.h"
#include "parts.h"
#include "stoker/base/error.h"
#include "stoker/formats/unpack.h"

namespace stoker::python {
namespace {

/// The builder's limits end the recursion, even for a list that holds itself.
void add_to(ItemBuilder& builder, nb::handle value) {  // NOLINT(misc-no-recursion)
  std::int64_t number = 0;
  if (value.is_none()) {
    builder.add({});
  } else if (nb::isinstance<nb::bool_>(value)) {
    builder.add({nb::cast<bool>(value)});
  } else if (nb::isinstance<nb::float_>(value)) {
    builder.add({nb::cast<double>(value)});
  } else if (nb::isinstance<nb::int_>(value) && nb::try_cast(value, number)) {
    builder.add({number});
  } else if (nb::isinstance<nb::str>(value)) {
    builder.add_string(from_str(value), true);
  } else if (nb::isinstance<nb::bytes>(value)) {
    builder.add_string(contents_of(value), false);
  } else if (nb::isinstance<nb::dict>(value)) {
    builder.open();
    for (const auto& entry : nb::borrow<nb::dict>(value)) {
      add_to(builder, entry.first);
      add_to(builder, entry.second);
    }
    builder.close(true);
  } else if (nb::isinstance<nb::list>(value) || nb::isinstance<nb::tuple>(value)) {
    builder.open();
    for (const nb::handle entry : value) {
      add_to(builder, entry);
    }
    builder.close(false);
  } else {
    throw DataError(nb::isinstance<nb::int_>(value) ? "a number does not fit in int64"
                                                    : "the pickle holds a type or a function");
  }
}

Item unpickle(Bytes record) {
  return in_function([&] {
    ItemBuilder builder;
    add_to(builder, call(helper("load_record"), to_bytes(text_of(record))));
    return builder.finish();
  });
}

UnpackResult unpack_flow(const DataFlow& flow, const std::filesystem::path& folder, bool progress) {
  return unpack(flow, folder, {progress});
}

}  // namespace

void bind_databases(nb::module_& module) {
  set_unpickler(unpickle);

  nb::class_<UnpackResult> result(module, "UnpackResult", "What a call of `unpack` wrote.");
  result.def_ro("samples", &UnpackResult::samples)
      .def_ro("files", &UnpackResult::files, "Those that hold values, without the index.")
      .def_ro("bytes", &UnpackResult::bytes);
  show_attributes(result, {"samples", "files", "bytes"});
  module.def("unpack", unpack_flow, ReleasesGil());
}

}  // namespace stoker::python
